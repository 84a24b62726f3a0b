// Runs in vitest's workers, ahead of every other setup file.
import { createRequire } from "node:module";
import { afterAll, beforeAll, beforeEach, expect } from "vitest";

/** @type {typeof import("./witness.cjs")} */
const { Witness } = createRequire(import.meta.url)("./witness.cjs");

/**
 * A test, a suite or a file, as vitest keeps it.
 * @typedef {object} Task
 * @property {string} name
 * @property {string} mode
 * @property {string} [filepath]
 * @property {Task[]} [tasks]
 * @property {boolean} [fails]
 * @property {{ state: string, errors?: unknown[] }} [result]
 */

const witness = Witness.ofRun();

if (witness) {
  /** @type {Map<object, import("./witness.cjs").Entry>} */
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
    }
  };

  // Which argument is the file depends on vitest's version, and naming a parameter would ask for fixtures.
  beforeAll(function () {
    /** @type {Task} */
    const file = [...arguments].find((argument) => argument?.filepath);
    enlist(String(file.filepath), file, []);
  });

  // A hook may overwrite a failure, so it is caught as vitest sets it.
  beforeEach(({ task }) => {
    const entry = entries.get(task);
    if (!entry || !task.result) return;
    Object.assign(entry, { entered: true, threw: false });
    let { state } = task.result;
    Object.defineProperty(task.result, "state", {
      configurable: true,
      enumerable: true,
      get: () => state,
      set(next) {
        state = next;
        entry.threw ||= next === "fail";
      },
    });
  });

  afterAll(() => {
    for (const [key, entry] of entries) {
      const { mode, result, fails } = /** @type {Task} */ (key);
      if (result?.state === "fail") witness.record(entry, "failed", result.errors?.[0]);
      else if (result?.state === "pass") witness.record(entry, fails ? "skipped" : "passed");
      else if (mode === "skip" || mode === "todo") witness.record(entry, "skipped");
    }
    witness.checkAssertions(expect);
    witness.end();
  });
}
