// Runs in the runner's main process: has cargo-forge check the locks before and after, and owns the exit status.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { inspect } = require("node:util");
const { note, RUN } = require("./witness.cjs");

const STARTED = Symbol.for("cargo-forge.started");
const TAMPERED = 3;

/**
 * @typedef {{ exit_code: number, message?: string, root?: string, receipts?: string, data?: any }} Answer
 * @typedef {{ folder?: string, watching?: boolean, argv?: string[], amend?: (code: number) => number }} Options
 */

/** @param {string | undefined} message */
function say(message) {
  if (message) fs.writeSync(2, `${message.trimEnd()}\n`);
}

/** @param {Error | undefined} error */
function isMissing(error) {
  return error !== undefined && "code" in error && error.code === "ENOENT";
}

/**
 * The binary of the npm package, in `folder` or above it within the repository.
 * @param {string} folder
 * @returns {string | undefined}
 */
function installedBinary(folder) {
  const binary = path.join(folder, "node_modules", ".bin", "cargo-forge");
  if (fs.existsSync(binary)) return binary;
  const isTop = path.dirname(folder) === folder || fs.existsSync(path.join(folder, ".git"));
  return isTop ? undefined : installedBinary(path.dirname(folder));
}

/**
 * @param {string[]} args
 * @param {string} cwd
 * @param {NodeJS.ProcessEnv} env
 * @returns {Answer}
 */
function ask(args, cwd, env) {
  /** @param {string} binary */
  const run = (binary) => spawnSync(binary, ["adapter", ...args], { cwd, env, encoding: "utf8", maxBuffer: Infinity });
  let ran = run("cargo-forge");
  // An editor starts the runner without npm, which puts the project's programs on PATH.
  const installed = isMissing(ran.error) && installedBinary(path.resolve(cwd));
  if (installed) ran = run(installed);
  if (isMissing(ran.error)) {
    const message =
      "cargo-forge is not on PATH, so the locked tests were not checked. " +
      "If it is a dependency of this project, run `npm install`. " +
      "Otherwise install it as the README of cargo forge says.";
    return { exit_code: env.CI ? 2 : 0, message };
  }
  try {
    const answer = JSON.parse(ran.stdout);
    if (typeof answer.exit_code === "number") return answer;
  } catch {
    // Reported below, with what the binary said instead.
  }
  return { exit_code: 2, message: `cargo-forge gave no verdict on the locked tests: ${ran.error ?? ran.stderr}` };
}

/**
 * Calls `decide` after every other exit listener, so that none of them has the last word.
 * @param {(code: number) => number} decide
 */
function ownExitStatus(decide) {
  const host = /** @type {NodeJS.Process & { reallyExit(code: number): void }} */ (process);
  /** @param {number} announced */
  const first = (announced) => {
    const { reallyExit } = host;
    host.reallyExit = (code) => {
      host.reallyExit = reallyExit;
      host.reallyExit(decide(code));
    };
    const listeners = host.listeners("exit");
    try {
      for (const listener of listeners.slice(listeners.indexOf(first) + 1)) listener.call(host, announced);
    } catch (error) {
      say(String(error instanceof Error ? error.stack : error));
      host.exitCode ||= 1;
    }
    host.reallyExit(Number(host.exitCode ?? announced));
  };
  host.prependListener("exit", first);
  // Node prints a fatal error after the exit listeners, which is now too late.
  host.on("uncaughtExceptionMonitor", (error) => host.listenerCount("uncaughtException") || say(inspect(error)));
}

/**
 * Guards this process, and says whether its tests are to be watched. Further calls change nothing, except that in
 * watch mode they report broken locks again.
 * @param {string} stack
 * @param {Options} options
 * @returns {boolean}
 */
function guard(stack, { folder = process.cwd(), watching = false, argv = process.argv.slice(1), amend }) {
  if (Reflect.has(process, STARTED) && !watching) return Reflect.get(process, STARTED);
  const cwd = path.relative(process.cwd(), folder).startsWith("..") ? process.cwd() : folder;
  const env = { ...process.env };
  const { exit_code: refusal, message, root, receipts, data } = ask(["start", stack, "--no-tests"], cwd, env);
  if (refusal !== 0 || !Reflect.has(process, STARTED)) say(message);
  const isWatched = refusal === 0 && Boolean(receipts) && !watching;
  Reflect.set(process, STARTED, isWatched);
  delete process.env[RUN];
  // Tests that share this process see the command line of the test script, and not what `verify` added to it.
  if (env.FORGE_RUN && env.FORGE_JS_ARGV) process.argv.splice(2, Infinity, ...JSON.parse(env.FORGE_JS_ARGV));
  if (watching) {
    if (receipts && !env.FORGE_RUN) fs.rmSync(receipts, { recursive: true, force: true });
  } else if (refusal !== 0) {
    ownExitStatus(() => refusal);
    process.exit(refusal);
  } else if (receipts) {
    const run = { root: String(root), receipts, knownFailures: data?.known_failures ?? {} };
    process.env[RUN] = JSON.stringify(run);
    ownExitStatus((announced) => {
      const code = amend ? amend(announced) : announced;
      try {
        note(run, [
          { event: "start", program: argv[0], arguments: argv.slice(1) },
          { event: "exit", code },
        ]);
      } catch (error) {
        say(`The receipts of the locked tests are gone: ${error}`);
        return TAMPERED;
      }
      const verdict = ask(["finish", stack, "--receipts", receipts], cwd, env);
      say(verdict.message);
      return verdict.exit_code || code;
    });
  }
  return isWatched;
}

module.exports = { guard };
