// `node --test` loads this twice: as a reporter in its main process, and by `--require` in that of each test file.
const { existsSync } = require("node:fs");
const path = require("node:path");
const { Transform } = require("node:stream");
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

/** A stream, and not a generator: the runner tracks every promise, which makes awaiting each event slow. */
module.exports = class Reporter extends Transform {
  /**
   * The suites and tests that have started and not ended, the outermost first.
   * @type {{ name: string, file?: string }[]}
   */
  #open = [];
  #witness;

  constructor() {
    super({ writableObjectMode: true });
    start();
    this.#witness = Witness.ofRun();
  }

  /**
   * @param {{ type: string, data: any }} event
   * @param {string} _encoding
   * @param {() => void} done
   */
  _transform({ type, data }, _encoding, done) {
    if (type === "test:start") this.#open.splice(data.nesting, Infinity, data);
    else if (type === "test:pass" || type === "test:fail") this.#record(data, type === "test:fail" && !data.todo);
    done();
  }

  /** @param {() => void} done */
  _flush(done) {
    this.#witness?.end();
    done();
  }

  /**
   * @param {any} test
   * @param {boolean} isFailure
   */
  #record(test, isFailure) {
    const witness = this.#witness;
    if (!witness) return;
    const { error, type: kind } = test.details;
    const source = this.#open[0]?.file ?? test.file ?? test.name;
    const file = source.startsWith("file:") ? fileURLToPath(source) : path.resolve(source);
    // A suite, or the file itself, is no test.
    if (kind === "suite" || path.resolve(test.name) === file) {
      if (isFailure && error?.failureType !== "subtestsFailed") failures.other += 1;
      return;
    }
    const entry = witness.enter(file, [...this.#open.slice(0, test.nesting).map(({ name }) => name), test.name]);
    entry.entered = !["hookFailed", "cancelledByParent"].includes(error?.failureType);
    if (isFailure) failures[witness.isKnownFailure(entry) ? "known" : "other"] += 1;
    const isSkipped = [test.skip, test.todo, test.expectFailure].some((mark) => mark !== undefined && mark !== false);
    witness.record(entry, isFailure ? "failed" : isSkipped ? "skipped" : "passed", error?.cause ?? error);
  }
};
