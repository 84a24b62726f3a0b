// Runs inside jest's sandbox, ahead of every other setup file.
const { afterAll, beforeAll, expect, jest: runtime } = require("@jest/globals");

// Outside the sandbox, the witness is loaded once for all test files, and no mock reaches it.
/** @type {NodeJS.Process} */
const host = require("node:vm").runInThisContext("process");
const load = host.getBuiltinModule?.("node:module").createRequire(__filename) ?? runtime.requireActual;

/** @type {typeof import("./witness.cjs")} */
const { MATCHERS, Witness, matcherRegistry, rememberMatchers } = load("./witness.cjs");

/**
 * A test or a block, as jest-circus keeps it.
 * @typedef {object} Node
 * @property {string} name
 * @property {Node[]} [children]
 * @property {Function} fn
 * @property {string} [mode]
 * @property {string} [status]
 * @property {boolean} [failing]
 * @property {unknown[]} errors
 */

/**
 * Wording a failure is most of what it costs, so the matchers give their verdicts alone while `work` runs.
 * @param {() => void} work
 */
function withoutMessages(work) {
  const table = matcherRegistry(globalThis)?.matchers ?? {};
  const real = MATCHERS.map((name) => ({ name, matcher: table[name] }));
  for (const { name, matcher } of real) {
    /** @type {ProxyHandler<Function>} */
    const quiet = {
      apply(target, self, args) {
        const verdict = Reflect.apply(target, self, args);
        if (verdict?.pass === false) Reflect.set(verdict, "message", String);
        return verdict;
      },
    };
    if (typeof matcher === "function") Reflect.set(table, name, new Proxy(matcher, quiet));
  }
  work();
  for (const { name, matcher } of real) Reflect.set(table, name, matcher);
}

const witness = Witness.ofRun();
const stateKey = Object.getOwnPropertySymbols(globalThis).find((key) => key.description === "JEST_STATE_SYMBOL");

if (witness && stateKey) {
  const file = String(expect.getState().testPath);
  /** @type {Map<Node, import("./witness.cjs").Entry>} */
  const entries = new Map();
  const expectInUse = () => Reflect.get(globalThis, "expect") ?? expect;
  const areMatchersUntouched = rememberMatchers(() => [expectInUse()], globalThis);

  /**
   * @param {Node} node
   * @param {string[]} titles
   * @returns {void}
   */
  const enlist = (node, titles) => {
    if (node.children) {
      for (const child of node.children) enlist(child, [...titles, child.name]);
      if (host.env.FORGE_REVERSED) node.children.reverse();
      return;
    }
    const entry = witness.enter(file, titles);
    entries.set(node, entry);
    if (witness.leavesOut(entry)) node.mode = "skip";
    else if (typeof node.fn === "function") node.fn = witness.watch(entry, node.fn);
  };

  beforeAll(() => {
    enlist(Reflect.get(globalThis, stateKey).rootDescribeBlock, []);
  });

  afterAll(() => {
    for (const [test, entry] of entries) {
      // jest pairs an error with a second one that only holds the place of the test.
      const [error] = test.errors.flat();
      if (test.status === "done" && test.errors.length > 0) witness.record(entry, "failed", error);
      else if (test.status) witness.record(entry, test.status === "done" && !test.failing ? "passed" : "skipped");
    }
    if (witness.trusts(areMatchersUntouched)) witness.checkAssertions();
    else withoutMessages(() => witness.checkAssertions(expectInUse(), globalThis));
    witness.end();
  });
}
