// Runs beside the tests, and writes down what each of them did. cargo-forge decides what that means.
const assert = require("node:assert");
const { appendFileSync, readFileSync } = require("node:fs");
const path = require("node:path");
const { stripVTControlCharacters } = require("node:util");

/** Carries the run from the main process to its workers. */
const RUN = "FORGE_JS_RUN";
const { stringify } = JSON;
/** Threads share a process id, and loading `worker_threads` to tell them apart takes longer than all of this file. */
const RECEIPTS_FILE = `${process.pid}-${Math.random().toString(36).slice(2)}.v2.jsonl`;

/**
 * @typedef {{ root: string, receipts: string, knownFailures: Record<string, string[]> }} Run
 * @typedef {typeof globalThis} Realm The globals that the tests see. Under jest, they are not those of this file.
 * @typedef {{ file: string, titles: string[], nth: number, entered?: boolean, threw?: boolean, error?: unknown }} Entry
 */

/**
 * @param {Run} run
 * @param {object[]} events
 */
function note(run, events) {
  let lines = "";
  for (const event of events) lines += `${stringify(event)}\n`;
  appendFileSync(`${run.receipts}${path.sep}${RECEIPTS_FILE}`, lines, "utf8");
}

/**
 * The binary's strings cannot hold half a surrogate pair, so it seals each as this private-use character.
 * @param {string} text
 */
function wellFormed(text) {
  if (typeof text === "string" && text.isWellFormed?.()) return text;
  return String(text).replace(/[\ud800-\udfff]/gu, (half) => String.fromCodePoint(0x100000 + half.charCodeAt(0)));
}

/** Those of `expect` that are tried. */
const MATCHERS = ["toBe", "toEqual", "toStrictEqual", "toThrow"];

/** Node's assertions as they were when this file was loaded, each with arguments that must make it throw. */
const ASSERTIONS = Object.entries({ assert, "assert.strict": assert.strict }).flatMap(([prefix, library]) =>
  ["equal", "strictEqual", "deepEqual", "deepStrictEqual", "ok", "throws"].map((name) => {
    const original = Reflect.get(library, name);
    return {
      label: `${prefix}.${name}`,
      isOriginal: () => Reflect.get(library, name) === original,
      fail: () => Reflect.get(library, name)(...(name === "throws" ? [() => {}] : [0, 1])),
    };
  }),
);

/**
 * Names an assertion that no longer fails. Those of a test framework are tried through `expect`.
 * @param {any} expect
 * @param {Realm} realm
 * @returns {string | undefined}
 */
function mutedAssertion(expect, { Error }) {
  /** @type {{ label: string, fail: () => unknown }[]} */
  const suspects = ASSERTIONS.filter(({ isOriginal }) => !isOriginal());
  if (expect) {
    const fail = (/** @type {string} */ name) => (name === "toThrow" ? expect(() => {}).toThrow() : expect(1)[name](2));
    suspects.push(...MATCHERS.map((label) => ({ label, fail: () => fail(label) })));
  }
  // Mapping stack traces to their sources is most of what a failure costs.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  const muted = suspects.find(({ fail }) => {
    try {
      fail();
      return true;
    } catch {
      return false;
    }
  });
  Error.stackTraceLimit = stackTraceLimit;
  return muted?.label;
}

/** Where jest and vitest keep their matchers and equality testers. */
const matcherRegistry = (/** @type {Realm} */ realm) => Reflect.get(realm, Symbol.for("$$jest-matchers-object"));

const builtins = (/** @type {Realm} */ { Object, Function, Reflect, Proxy }) => [
  Object.is,
  Function.prototype.apply,
  Function.prototype.call,
  Reflect.apply,
  Reflect.get,
  Proxy,
];

/**
 * Notes what the matchers run through. The function that it returns says whether all of that is still in place.
 * @param {() => unknown[]} ownParts The functions that are the framework's own.
 * @param {Realm} [realm]
 * @returns {() => boolean}
 */
function rememberMatchers(ownParts, realm = globalThis) {
  const parts = () => [
    ...ownParts(),
    ...MATCHERS.map((name) => matcherRegistry(realm)?.matchers?.[name]),
    ...(matcherRegistry(realm)?.customEqualityTesters ?? []),
    ...builtins(realm),
  ];
  const found = parts();
  return () => {
    const now = parts();
    return now.length === found.length && now.every((part, at) => typeof part === "function" && part === found[at]);
  };
}

/** Follows the tests of one process or one test file. */
class Witness {
  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    const wanted = process.env.FORGE_JS_WANTED;
    /** @type {Record<string, { titles: Record<string, true>, patterns: string[] }> | undefined} */
    this.wanted = wanted ? JSON.parse(readFileSync(wanted, "utf8")) : undefined;
    /** @type {Map<string, number>} */
    this.counts = new Map();
    /** @type {Map<string, string>} */
    this.files = new Map();
    /** @type {object[]} */
    this.events = [];
  }

  /** The witness of the run that the main process began, if it began one. */
  static ofRun() {
    const run = process.env[RUN];
    return run ? new Witness(JSON.parse(run)) : undefined;
  }

  /**
   * Registers a test. Tests with the same titles must come in the order of their definition.
   * @param {string} absolute
   * @param {string[]} titles
   * @returns {Entry}
   */
  enter(absolute, titles) {
    let file = this.files.get(absolute);
    if (file === undefined) {
      file = path.relative(this.run.root, absolute).split(path.sep).join("/");
      this.files.set(absolute, file);
      note(this.run, [{ event: "begin", file }]);
    }
    const key = `${file}\0${titles.join("\0")}`;
    const nth = this.counts.get(key) ?? 0;
    this.counts.set(key, nth + 1);
    return { file, titles: titles.map(wellFormed), nth, entered: false, threw: false };
  }

  /** @param {Entry} entry */
  isKnownFailure({ file, titles }) {
    return this.run.knownFailures[file]?.some((pattern) => new RegExp(pattern, "s").test(titles.join("\0"))) ?? false;
  }

  /**
   * `verify` leaves out the tests that are not locked; the plain command, those that are accepted as failing.
   * @param {Entry} entry
   */
  leavesOut(entry) {
    if (!this.wanted) return this.isKnownFailure(entry);
    const { titles = {}, patterns = [] } = this.wanted[entry.file] ?? {};
    const own = entry.titles[entry.titles.length - 1];
    return titles[own] !== true && !patterns.some((pattern) => new RegExp(pattern, "s").test(own));
  }

  /**
   * The same function, except that `entry` learns whether its last call threw.
   * @template {Function} T
   * @param {Entry} entry
   * @param {T} body
   * @returns {T}
   */
  watch(entry, body) {
    const onFailure = (/** @type {unknown} */ error) => Object.assign(entry, { threw: true, error });
    return new Proxy(body, {
      apply(target, self, args) {
        entry.entered = true;
        entry.threw = false;
        try {
          const result = Reflect.apply(target, self, args);
          // Only a real promise can be asked twice: the `then` of a request builder sends the request.
          if (Object.prototype.toString.call(result) === "[object Promise]") result.then(undefined, onFailure);
          return result;
        } catch (error) {
          onFailure(error);
          throw error;
        }
      },
    });
  }

  /**
   * Records what the runner says of a test, and what was seen of its body.
   * @param {Entry} entry
   * @param {"passed" | "failed" | "skipped"} claimed
   * @param {any} [error]
   */
  record({ file, titles, nth, entered, threw }, claimed, error) {
    const body = entered ? (threw ? "raised" : "returned") : "uncalled";
    const detail = claimed === "failed" ? this.describe(error) : undefined;
    this.events.push({ event: claimed, file, titles, nth, body, detail });
  }

  /**
   * An error's message, and its innermost places in the project.
   * @param {any} error
   */
  describe(error) {
    const isOwn = (/** @type {string} */ line) =>
      /^\s+at /.test(line) && line.includes(this.run.root) && !/node_modules|\.forge/.test(line);
    const places = String(error?.stack ?? "")
      .split("\n")
      .filter(isOwn)
      .slice(0, 3);
    const message = error?.message === undefined ? String(error) : `${error.name}: ${error.message}`;
    const text = wellFormed(stripVTControlCharacters([message.slice(0, 4000).trimEnd(), ...places].join("\n")));
    return text.split(`file://${this.run.root}/`).join("").split(`${this.run.root}${path.sep}`).join("");
  }

  /**
   * Making matchers fail takes milliseconds, so a plain run tries them only if they were touched. `verify` always does.
   * @param {(() => boolean) | undefined} areMatchersUntouched
   */
  trusts(areMatchersUntouched) {
    return !this.wanted && Boolean(areMatchersUntouched?.());
  }

  /**
   * @param {any} [expect]
   * @param {Realm} [realm]
   */
  checkAssertions(expect, realm = globalThis) {
    const muted = mutedAssertion(expect, realm);
    if (muted) note(this.run, [{ event: "interference", detail: `\`${muted}\` no longer fails when it should` }]);
  }

  /** Writes out what was recorded. A file that begins and never ends was cut short. */
  end() {
    note(this.run, [...this.events.splice(0), ...[...this.files.values()].map((file) => ({ event: "end", file }))]);
  }
}

module.exports = { MATCHERS, RUN, Witness, matcherRegistry, note, rememberMatchers };
