// mocha requires this in its main process and, with `--parallel`, in each worker.
const { guard } = require("./guard.cjs");
const { Witness } = require("./witness.cjs");

/**
 * @typedef {object} Test
 * @property {string} title
 * @property {string} [file]
 * @property {Function} [fn]
 * @property {string} [state]
 * @property {unknown} [err]
 * @property {() => boolean} isPending
 * @property {() => Test | undefined} [retriedTest]
 * @typedef {{ title: string, tests: Test[], suites: Suite[] }} Suite
 * @typedef {{ test: { parent: Suite } }} Context
 */

// A worker inherits the run. The variable alone must not be able to switch the guard off.
if (!(process.env.MOCHA_WORKER_ID && process.send)) {
  guard("mocha", { watching: process.argv.some((word) => word === "--watch" || word === "-w") });
}

/** @type {InstanceType<typeof Witness> | undefined} */
let witness;
/** @type {Map<Test, import("./witness.cjs").Entry>} */
const entries = new Map();

/**
 * @param {Suite} suite
 * @param {string[]} titles
 */
function enlist(suite, titles) {
  suite.tests = suite.tests.filter((test) => {
    if (!witness || !test.file) return true;
    const entry = witness.enter(test.file, [...titles, test.title]);
    if (witness.leavesOut(entry)) {
      witness.record(entry, "skipped");
      return false;
    }
    entries.set(test, entry);
    if (typeof test.fn === "function") test.fn = witness.watch(entry, test.fn);
    return true;
  });
  for (const inner of suite.suites) enlist(inner, [...titles, inner.title]);
  if (process.env.FORGE_REVERSED) for (const list of [suite.tests, suite.suites]) list.reverse();
}

/** chai's `expect` and `assert`, where the project has loaded them, in the shape of jest's `expect`. */
function chaiExpect() {
  const chai = Object.values(require.cache).find(
    (loaded) => loaded?.exports?.Assertion && loaded.exports.expect,
  )?.exports;
  if (!chai) return undefined;
  return (/** @type {any} */ actual) => ({
    toBe: (/** @type {unknown} */ other) => chai.expect(actual).to.equal(other),
    toEqual: (/** @type {unknown} */ other) => chai.expect(actual).to.eql(other),
    toStrictEqual: (/** @type {unknown} */ other) => chai.assert.deepEqual(actual, other),
    toThrow: () => chai.expect(actual).to.throw(),
  });
}

exports.mochaHooks = {
  /** @this {Context} */
  beforeAll() {
    // `verify` requires this file a second time, and then each hook runs twice.
    if (witness) return;
    witness = Witness.ofRun();
    enlist(this.test.parent, []);
  },

  /** @this {Context} */
  afterAll() {
    /** @param {Suite} suite */
    const visit = (suite) => {
      for (const test of suite.tests) {
        // A retry takes the place of the test in its suite.
        const entry = entries.get(test.retriedTest?.() ?? test);
        if (!entry) continue;
        if (test.state === "passed" || test.state === "failed")
          witness?.record(entry, test.state, test.err ?? entry.error);
        else if (test.isPending()) witness?.record(entry, "skipped");
      }
      suite.suites.forEach(visit);
    };
    visit(this.test.parent);
    entries.clear();
    witness?.checkAssertions(chaiExpect());
    witness?.end();
    witness = undefined;
  },
};
