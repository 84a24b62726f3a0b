// Follows vitest's tasks for the probe. Node loads this by itself, which is quicker than going through vite.
const { MATCHERS, Witness, rememberMatchers } = require("./witness.cjs");

/**
 * A test, a suite or a file, as vitest keeps it.
 * @typedef {object} Task
 * @property {string} name
 * @property {string} mode
 * @property {string} [filepath]
 * @property {Task[]} [tasks]
 * @property {boolean} [fails]
 * @property {Result} [result]
 * @typedef {{ state: string, errors?: unknown[], retryCount?: number }} Result
 * @typedef {import("./witness.cjs").Entry} Entry
 * @typedef {{ entry: Entry, result?: Result, state?: string, failedTry?: number }} Followed
 */

/**
 * What lies behind the accessors below, by task and by result. All tests share those accessors, because a pair of
 * closures for each, or a `beforeEach` hook, costs more than a quick test does.
 * @type {WeakMap<object, Followed>}
 */
const followed = new WeakMap();
const behind = (/** @type {object} */ owner) => /** @type {Followed} */ (followed.get(owner));

/** A hook may overwrite a failure, so it is caught as vitest sets it. Only a retry makes up for it. */
const STATE = {
  configurable: true,
  enumerable: true,
  get() {
    return behind(this).state;
  },
  /**
   * @this {Result}
   * @param {string} state
   */
  set(state) {
    const test = behind(this);
    test.state = state;
    if (state === "fail") test.failedTry = this.retryCount ?? 0;
    test.entry.threw = test.failedTry === (this.retryCount ?? 0);
  },
};

/** vitest begins a test by giving it a result in the state `run`. */
const RESULT = {
  configurable: true,
  enumerable: true,
  get() {
    return behind(this).result;
  },
  /** @param {Result | undefined} result */
  set(result) {
    const test = behind(this);
    test.result = result;
    if (result?.state !== "run" || test.entry.entered) return;
    const { state, ...rest } = result;
    test.entry.entered = true;
    test.state = state;
    test.result = /** @type {Result} */ (Object.defineProperty(rest, "state", STATE));
    followed.set(test.result, test);
  },
};

/**
 * @param {Task} task
 * @param {Entry} entry
 */
function follow(task, entry) {
  followed.set(task, { entry, result: task.result });
  Object.defineProperty(task, "result", RESULT);
}

/**
 * Without isolation, a file inherits the matchers of those before it, so only the first one sees them as they came.
 * @type {(() => boolean) | undefined}
 */
let areMatchersUntouched;

/**
 * The methods and getters of chai's that the matchers are, or go through.
 * @param {any} chai
 */
function partsOfChai({ Assertion, expect, util }) {
  const members = [...MATCHERS, "assert", "throws", "_obj"].map((name) => {
    const member = Object.getOwnPropertyDescriptor(Assertion.prototype, name);
    return member?.get ?? member?.value;
  });
  return [...members, expect, util.flag, util.test];
}

/**
 * What to do before and after the tests of one file, if this run is watched.
 * @param {unknown} expect
 * @param {unknown} chai
 */
exports.hooksOfFile = (expect, chai) => {
  const witness = Witness.ofRun();
  if (!witness) return undefined;
  areMatchersUntouched ??= rememberMatchers(() => partsOfChai(chai));
  /** @type {Map<Task, Entry>} */
  const entries = new Map();

  /**
   * @param {string} file
   * @param {Task} task
   * @param {string[]} titles
   */
  const enlist = (file, task, titles) => {
    if (task.tasks) {
      for (const child of task.tasks) enlist(file, child, [...titles, child.name]);
      if (process.env.FORGE_REVERSED) task.tasks.reverse();
      if (titles.length > 0 && task.tasks.every((child) => child.mode === "skip")) task.mode = "skip";
    } else {
      const entry = witness.enter(file, titles);
      entries.set(task, entry);
      if (witness.leavesOut(entry)) task.mode = "skip";
      else follow(task, entry);
    }
  };

  return {
    begin: (/** @type {Task} */ file) => enlist(String(file.filepath), file, []),
    end: () => {
      for (const [{ mode, result, fails }, entry] of entries) {
        if (result?.state === "fail") witness.record(entry, "failed", result.errors?.[0]);
        else if (result?.state === "pass") witness.record(entry, fails ? "skipped" : "passed");
        else if (mode === "skip" || mode === "todo") witness.record(entry, "skipped");
      }
      witness.checkAssertions(witness.trusts(areMatchersUntouched) ? undefined : expect);
      witness.end();
    },
  };
};
