// Lists the tests of a file for `lock`, which `node --test` has no flag for. It is not copied into a project.
// A name pattern that nothing matches keeps the bodies from running, but since Node.js 22 also hides the tests from
// reporters. So they are seen as the runner itself tracks them, as async resources.
const { createHook } = require("node:async_hooks");
const { Witness } = require("./witness.cjs");

/** A file may hold a server open for an `after` hook to close. It is done once it has defined no test for this long. */
const IDLE_MILLISECONDS = 2000;

/** @typedef {{ name: string, parent?: Test | null }} Test */

/**
 * @param {Test} test
 * @returns {string[]}
 */
function titlesOf({ name, parent }) {
  return parent ? [...titlesOf(parent), name] : [];
}

/** @param {InstanceType<typeof Witness>} witness */
function collect(witness) {
  const [, file] = process.argv;
  const ignore = () => {};
  Object.assign(require("node:test"), { before: ignore, after: ignore, beforeEach: ignore, afterEach: ignore });

  /** @type {Test[]} */
  const tests = [];
  const idle = setTimeout(() => tests.length > 0 && process.exit(), IDLE_MILLISECONDS).unref();
  createHook({
    init(_id, type, _trigger, resource) {
      if (type !== "Test" || resource.constructor.name !== "Test") return;
      tests.push(/** @type {Test} */ (resource));
      idle.refresh();
    },
  }).enable();

  process.on("exit", () => {
    for (const test of tests.filter(({ parent }) => parent)) {
      witness.record(witness.enter(file, titlesOf(test)), "skipped");
    }
    witness.end();
  });
}

const witness = Witness.ofRun();
// Only the process of a test file has this variable.
if (witness && process.env.NODE_TEST_CONTEXT) collect(witness);
