// `node --test` loads this twice: as a reporter in its main process, and by `--require` in that of each test file.
const { existsSync } = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { Witness } = require("./witness.cjs");

const failures = { known: 0, other: 0 };

function start() {
  require("./guard.cjs").guard("node-test", {
    watching: process.execArgv.includes("--watch"),
    argv: ["node-test", ...process.execArgv, ...process.argv.slice(1)],
    amend: (code) => (failures.known > 0 && failures.other === 0 ? 0 : code),
  });
}

if (process.execArgv.includes("--test")) {
  start();
} else {
  const witness = Witness.ofRun();
  // A process that a test forks may outlive the run, and with it the folder for receipts.
  process.on("exit", () => existsSync(witness?.run.receipts ?? "") && witness?.checkAssertions());
}

/** @param {AsyncIterable<{ type: string, data: any }>} events */
module.exports = async function* report(events) {
  start();
  const witness = Witness.ofRun();
  /** @type {{ name: string, file?: string }[]} */
  const open = [];
  for await (const { type, data } of events) {
    if (type === "test:start") open.splice(data.nesting, Infinity, data);
    if (!witness || (type !== "test:pass" && type !== "test:fail")) continue;
    const { error, type: kind } = data.details;
    const source = open[0]?.file ?? data.file ?? data.name;
    const file = source.startsWith("file:") ? fileURLToPath(source) : path.resolve(source);
    const isFailure = type === "test:fail" && !data.todo;
    // A suite, or the file itself, is no test.
    if (kind === "suite" || path.resolve(data.name) === file) {
      if (isFailure && error?.failureType !== "subtestsFailed") failures.other += 1;
      continue;
    }
    const entry = witness.enter(file, [...open.slice(0, data.nesting).map(({ name }) => name), data.name]);
    entry.entered = !["hookFailed", "cancelledByParent"].includes(error?.failureType);
    if (isFailure) failures[witness.isKnownFailure(entry) ? "known" : "other"] += 1;
    const isSkipped = [data.skip, data.todo, data.expectFailure].some((mark) => mark !== undefined && mark !== false);
    witness.record(entry, isFailure ? "failed" : isSkipped ? "skipped" : "passed", error?.cause ?? error);
  }
  witness?.end();
  yield "";
};
