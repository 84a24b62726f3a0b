// Runs the built-in Breaker's programs. It answers each line of JSON with one, and the binary judges what it saw.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { types } = require("node:util");
const { loadTranspiled, originalLine } = require("./transpile.cjs");

/** @typedef {{ fuel: number, learn: boolean, tell: boolean, probe: boolean, programs: string[], describe?: true }} Request */
/** @typedef {Record<string, any>} Reply */

/** @type {{ root: string, blocks: number, crashes: string, modules: { name: string, file: string }[] }} */
const config = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
const { readSync, writeSync } = fs;
const { parse, stringify } = JSON;
const { now } = Date;
const CRASHES = new RegExp(config.crashes);
const IDENTIFIER = /^[A-Za-z$][\w$]*$/;
const STOP = Symbol("stop");

const counts = new Uint32Array(config.blocks);
const seen = new Uint8Array(config.blocks * 4);
const entered = new Uint32Array(config.blocks);
const state = { work: 0, fuel: Infinity, entered: 0, stopped: "", isLoading: true };
const classes = new Set();

/** @param {string} reason @returns {never} */
function stop(reason) {
  state.stopped ||= reason;
  throw STOP;
}

/** @param {number} block */
function count(block) {
  if (counts[block]++ === 0) entered[state.entered++] = block;
  if (++state.work > state.fuel) stop("hang");
}
count.at = 0;
Object.defineProperty(globalThis, "_forge", { value: count });

/** @param {any} owner @param {RegExp} names @param {(...args: any[]) => boolean} [isHarmless] */
function refuse(owner, names, isHarmless = () => false) {
  for (const name of Object.keys(owner).filter((it) => names.test(it) && typeof owner[it] === "function")) {
    const handler = {
      /** @param {Function} target @param {unknown} self @param {unknown[]} args */
      apply: (target, self, args) => (isHarmless(...args) ? Reflect.apply(target, self, args) : stop("effect")),
      /** @param {Function} target @param {unknown[]} args */
      construct: (target, args) => (isHarmless(...args) ? Reflect.construct(target, args) : stop("effect")),
    };
    owner[name] = new Proxy(owner[name], handler);
  }
}

function refuseEffects() {
  // Modules and a library's own data are read by whole paths.
  /** @param {unknown} path @param {unknown} flags */
  const isOwnRead = (path, flags) =>
    !/^[wa]|\+/.test(typeof flags === "string" && flags !== "ascii" ? flags : "") &&
    !(typeof flags === "number" && flags & 3) &&
    (state.isLoading || typeof path === "number" || `${path}`.includes(config.root) || /node_modules/.test(`${path}`));
  for (const files of [fs, fs.promises]) {
    refuse(
      files,
      /^(write|append|copy|cp|link|symlink|unlink|mk|rm|rename|watch|createWrite|[fl]?(truncate|ch|utimes))/,
    );
    refuse(files, /^(open|readFile|readdir|createRead|glob)/, isOwnRead);
  }
  // The loaders of TypeScript start their compilers.
  const isACompiler = (/** @type {unknown} */ file) => /node_modules[\\/]@?esbuild/.test(`${file}`);
  refuse(require("node:child_process"), /^(exec|spawn|fork)/, isACompiler);
  refuse(require("node:worker_threads"), /^Worker$/, isACompiler);
  refuse(require("node:net").Socket.prototype, /^connect$/);
  refuse(require("node:net").Server.prototype, /^listen$/);
  refuse(require("node:dgram"), /^createSocket$/);
  refuse(require("node:dns"), /^(lookup|resolve|reverse)/);
  refuse(require("node:dns/promises"), /^(lookup|resolve|reverse)/);
  refuse(globalThis, /^fetch$/);
  refuse(process, /^(exit|reallyExit|abort|kill|chdir)$/);
  process.stdout.write = process.stderr.write = () => true;
  Module.syncBuiltinESMExports();
}

/** @param {string} file @returns {Promise<{ exports: any, isModule: boolean }>} */
async function load(file) {
  try {
    if (/\.([cm]?ts|[jt]sx)$/.test(file)) throw new Error("it needs a compiler");
    let exports;
    try {
      exports = require(file);
    } catch (error) {
      if (!`${/** @type {any} */ (error)?.code}`.startsWith("ERR_REQUIRE_")) throw error;
      exports = await import(pathToFileURL(file).href);
    }
    return { exports, isModule: types.isModuleNamespaceObject(exports) };
  } catch (error) {
    const exports = error === STOP ? undefined : await loadTranspiled(file, config.root);
    if (exports === undefined) throw error;
    return { exports, isModule: true };
  }
}

/** What the binary needs in order to find the source of a function. @param {Function} body */
function signature(body) {
  const text = Function.prototype.toString.call(body);
  const isClass = /^class\b/.test(text);
  const from = isClass ? text.search(/\bconstructor\s*\(/) : 0;
  const block = from < 0 ? undefined : /_forge\((\d+)\)/.exec(text.slice(from))?.[1];
  const isOwn = /_forge\(\d/.test(text) || (isClass && /_forge\(\d/.test(`${Object.getPrototypeOf(body)}`));
  if (!isOwn || types.isAsyncFunction(body)) return [];
  const hasMethods = Object.getOwnPropertyNames(body.prototype ?? {}).length > 1;
  const isConstructor = isClass || (/^[A-Z]/.test(body.name) && (hasMethods || /\bthis\.\w+ =/.test(text)));
  return [{ block: block === undefined ? null : Number(block), own_name: body.name, is_constructor: isConstructor }];
}

/** @param {any} value @param {string} module @param {string[]} steps @param {Set<unknown>} known @returns {Reply[]} */
function exported(value, module, steps, known) {
  if (Object(value) !== value || known.has(value) || value.prototype instanceof Error) return [];
  known.add(value);
  const found = typeof value === "function" ? signature(value) : [];
  const own = found.map((it) => ({ ...it, module, path: steps.join("."), is_exported: true }));
  const names =
    steps.filter((it) => it !== "default").length < 2 && steps.length < 3 ? Object.getOwnPropertyNames(value) : [];
  const isOffered = (/** @type {string} */ name) =>
    IDENTIFIER.test(name) && !/^(prototype|caller|arguments)$/.test(name);
  // An export that has a name is called by it.
  const sorted = names.filter(isOffered).sort((a, b) => Number(a === "default") - Number(b === "default"));
  const inner = sorted.flatMap((name) => {
    try {
      return exported(value[name], module, [...steps, name], known);
    } catch {
      return [];
    }
  });
  return [...own, ...inner];
}

/** @param {object} value */
function lineage(value) {
  const owners = [];
  for (let owner = value; owner && owner !== Object.prototype; owner = Object.getPrototypeOf(owner)) owners.push(owner);
  return owners;
}

/** @param {object} value */
function methodsOf(value) {
  const all = lineage(value).flatMap((owner) => Object.entries(Object.getOwnPropertyDescriptors(owner)));
  const members = [...new Map(all.reverse())].filter(([name]) => IDENTIFIER.test(name) && name !== "constructor");
  return members.flatMap(([path, member]) =>
    Object.entries({ method: member.value, getter: member.get, setter: member.set }).flatMap(([kind, body]) =>
      (typeof body === "function" ? signature(body) : []).map((it) => ({ ...it, path, kind })),
    ),
  );
}

/** @param {any} value */
function describeResult(value) {
  const gave = { is_nothing: value === undefined, is_async: types.isPromise(value) };
  if (!value || typeof value !== "object" || Array.isArray(value) || value instanceof Error) return gave;
  const methods = methodsOf(value);
  const owners = lineage(value).filter((it) => Object.hasOwn(it, "constructor"));
  const names = owners.map((it) => it.constructor.name).filter((it) => IDENTIFIER.test(it));
  const keys = names.length ? names : [`{${methods.map((it) => it.path).sort()}}`];
  if (!methods.length) return gave;
  const isNew = !classes.has(keys[0]);
  classes.add(keys[0]);
  return { ...gave, classes: keys, methods: isNew ? methods : [] };
}

/** @param {any} error @returns {Reply} */
function describeError(error) {
  const name = types.isNativeError(error) ? error.name : "";
  if (!name || !CRASHES.test(`${name}: ${error.message}`)) return { end: "refused", class: name };
  const all = [...`${error.stack}`.matchAll(/^ +at (?:.*? \()?((?:file:\/\/|\/|\w:\\).*?):(\d+):(\d+)\)?$/gm)]
    .map(([, file, line, column]) => [file.startsWith("file:") ? fileURLToPath(file) : file, line, column])
    .filter(([file]) => file !== __filename)
    .map(([file, line, column]) => originalLine(file, Number(line), Number(column)));
  const frames = all.filter(
    ([file]) => file.startsWith(config.root) && !file.includes("node_modules", config.root.length),
  );
  if (!frames.length) return { end: "refused", class: name };
  return { end: "threw", class: name, message: error.message.slice(0, 200), frames, is_foreign: frames[0] !== all[0] };
}

/** @param {string} program @param {Request} request @param {Record<string, unknown>} modules */
function run(program, request, modules) {
  entered.subarray(0, state.entered).forEach((block) => (counts[block] = 0));
  Object.assign(state, { work: 0, entered: 0, stopped: "", fuel: request.fuel });
  /** @type {Reply} */
  let reply = {};
  const start = now();
  try {
    const value = new Function(...Object.keys(modules), `"use strict";${program}`)(...Object.values(modules));
    if (request.tell && typeof value === "string") reply.said = value.slice(0, 2048).replace(/\p{Cs}/gu, "");
    if (request.probe) reply.gave = describeResult(value);
  } catch (error) {
    if (!state.stopped) reply = describeError(error);
  }
  state.fuel = Infinity;
  const blocks = entered.subarray(0, state.entered);
  if (state.stopped) {
    const hot = Array.from(blocks, (block) => [block, counts[block]]).sort((a, b) => b[1] - a[1]);
    reply = { end: state.stopped, hot: hot.slice(0, 64) };
  } else if (request.learn && reply.end !== "threw") {
    for (const block of blocks) {
      const feature = block * 4 + Number(counts[block] > 1) + Number(counts[block] > 3);
      if (!seen[feature]) (reply.new ??= []).push(feature);
      seen[feature] = 1;
    }
  }
  if (reply.message) reply.message = reply.message.replace(/\p{Cs}/gu, "");
  if (reply.end) reply.at = count.at;
  return { ...reply, work: state.work, milliseconds: Math.max(0, now() - start) };
}

/** Standard streams may be non-blocking. @param {() => number} transfer */
function patiently(transfer) {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if (/** @type {any} */ (error).code !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.2);
    }
  }
}

const chunk = Buffer.alloc(1 << 16);

/** The event loop never turns again, so nothing that a call has scheduled runs. @param {unknown} reply @returns {Request} */
function exchange(reply) {
  const bytes = Buffer.from(`\nforge:${stringify(reply)}\n`);
  for (let at = 0; at < bytes.length;) at += patiently(() => writeSync(1, bytes, at));
  const parts = [];
  for (let size = 0; chunk[size - 1] !== 10;) {
    size = patiently(() => readSync(0, chunk));
    if (!size) throw new Error("the binary has gone");
    parts.push(Buffer.from(chunk.subarray(0, size)));
  }
  return parse(Buffer.concat(parts).toString());
}

async function main() {
  refuseEffects();
  /** @type {Record<string, unknown>} */
  const modules = {};
  /** @type {{ functions: Reply[], problems: string[], es_modules: string[] }} */
  const api = { functions: [], problems: [], es_modules: [] };
  const known = new Set();
  for (const { name, file } of config.modules) {
    try {
      const { exports, isModule } = await load(file);
      modules[name] = exports;
      api.functions.push(...exported(exports, name, [], known));
      if (isModule) api.es_modules.push(name);
    } catch (error) {
      const why = error === STOP ? "it touches files, processes or the network" : `${error}`.split("\n")[0];
      api.problems.push(`${file.slice(config.root.length + 1)} was not loaded: ${why}`);
    }
  }
  state.isLoading = false;
  Error.stackTraceLimit = 24;
  for (let request = exchange({}); ;) {
    // It answers after a tenth of a second, so that a long silence is one program's doing.
    const [end, replies] = [now() + 100, /** @type {Reply[]} */ ([])];
    for (const program of request.programs ?? []) {
      replies.push(run(program, request, modules));
      if (now() > end) break;
    }
    request = exchange(request.describe ? api : replies);
  }
}

main();
