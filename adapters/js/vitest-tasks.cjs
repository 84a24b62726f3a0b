// Follows vitest's tasks for the probe. Node loads this by itself, which is quicker than going through vite.
const { clearTimeout, setTimeout } = require("node:timers");
const { Witness, mutedAssertion } = require("./witness.cjs");

/** By then the worker has asked vite for the test file, and is idle. */
const IDLE_AFTER_MILLISECONDS = 2;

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
 * The first failing assertion of a process is slow, so the worker rehearses the check while it waits anyway.
 * @type {NodeJS.Timeout | undefined}
 */
let rehearsal;

/**
 * What to do before and after the tests of one file, if this run is watched.
 * @param {unknown} expect
 */
exports.hooksOfFile = (expect) => {
  const witness = Witness.ofRun();
  if (!witness) return undefined;
  rehearsal ??= setTimeout(mutedAssertion, IDLE_AFTER_MILLISECONDS, expect);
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
      if (titles.length > 0 && task.tasks.every((child) => child.mode === "skip")) task.mode = "skip";
    } else {
      const entry = witness.enter(file, titles);
      entries.set(task, entry);
      if (witness.leavesOut(entry)) task.mode = "skip";
      else follow(task, entry);
    }
  };

  return {
    // Which argument is the file depends on vitest's version, and naming a parameter would ask for fixtures.
    beforeAll: function () {
      // Within a test, it would count towards `expect.assertions`.
      clearTimeout(rehearsal);
      /** @type {Task} */
      const file = [...arguments].find((argument) => argument?.filepath);
      enlist(String(file.filepath), file, []);
    },
    afterAll: () => {
      for (const [{ mode, result, fails }, entry] of entries) {
        if (result?.state === "fail") witness.record(entry, "failed", result.errors?.[0]);
        else if (result?.state === "pass") witness.record(entry, fails ? "skipped" : "passed");
        else if (mode === "skip" || mode === "todo") witness.record(entry, "skipped");
      }
      witness.checkAssertions(expect);
      witness.end();
    },
  };
};
