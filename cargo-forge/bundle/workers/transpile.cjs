// Loads what Node cannot, such as TypeScript, with a compiler that the project has.
"use strict";

const fs = require("node:fs");
const Module = /** @type {any} */ (require("node:module"));
const path = require("node:path");

const EXTENSIONS = [".ts", ".tsx", ".mts", ".cts", ".jsx", ".js", ".mjs"];

/** @type {Map<string, any>} */
const sourceMaps = new Map();

/** @type {Record<string, (compiler: any, file: string, text: string) => { code: string, map: any }>} */
const COMPILERS = {
  esbuild(esbuild, file, text) {
    const loader = file.endsWith("x") ? "tsx" : "ts";
    return esbuild.transformSync(text, { loader, format: "cjs", sourcemap: true, sourcefile: file });
  },
  typescript(typescript, fileName, text) {
    const compilerOptions = { module: "commonjs", target: "es2022", sourceMap: true, esModuleInterop: true };
    const done = typescript.transpileModule(text, {
      compilerOptions,
      fileName: fileName.replace(/\.m([jt]s)$/, ".$1"),
    });
    return { code: done.outputText, map: done.sourceMapText };
  },
  "@babel/core": (babel, filename, text) => babel.transformSync(text, { filename, sourceMaps: true, envName: "test" }),
};

/** The package `name` as `file` sees it, or as vitest does. @param {string} name @param {string} file */
function installed(name, file) {
  for (const via of [[], ["vitest", "vite"], ["tsx"]]) {
    try {
      const from = via.reduce((at, step) => Module.createRequire(at).resolve(`${step}/package.json`), file);
      const found = Module.createRequire(from)(name);
      // Later releases of TypeScript have no such interface.
      if (name !== "typescript" || found.transpileModule) return found;
    } catch {
      continue;
    }
  }
}

/** @param {any} module @param {string} file @param {{ code: string, map: any }} compiled */
function evaluate(module, file, { code, map }) {
  sourceMaps.set(file, new Module.SourceMap(typeof map === "string" ? JSON.parse(map) : map));
  module._compile(code, file, "commonjs");
}

/** @param {string} root @param {(file: string, text: string) => { code: string, map: any }} compile */
function hook(root, compile) {
  const isOwn = (/** @type {string} */ file) => file.startsWith(root) && !file.includes("node_modules", root.length);
  const [plain, resolve] = [Module._extensions[".js"], Module._resolveFilename];
  for (const extension of EXTENSIONS) {
    Module._extensions[extension] = (/** @type {any} */ module, /** @type {string} */ file) =>
      isOwn(file) ? evaluate(module, file, compile(file, fs.readFileSync(file, "utf8"))) : plain(module, file);
  }
  // TypeScript names a module by the file that it will become.
  Module._resolveFilename = (/** @type {string} */ request, /** @type {unknown[]} */ ...rest) => {
    try {
      return resolve.call(Module, request, ...rest);
    } catch {
      return resolve.call(Module, request.replace(/^(\..*)\.[cm]?jsx?$/, "$1"), ...rest);
    }
  };
}

/** @param {any} rolldown @param {string} file */
async function bundled(rolldown, file) {
  const external = (/** @type {string} */ name) => !/^[.#~]|^@\//.test(name) && !path.isAbsolute(name);
  const build = await rolldown.rolldown({ input: file, platform: "node", external, treeshake: false });
  const options = { format: "cjs", sourcemap: true, exports: "named", dir: path.dirname(file), codeSplitting: false };
  const module = Object.assign(new Module(file), {
    filename: file,
    paths: Module._nodeModulePaths(path.dirname(file)),
  });
  evaluate(module, file, (await build.generate(options)).output[0]);
  return module.exports;
}

/** The exports of `file`, or `undefined` if the project has no compiler. @param {string} file @param {string} root */
exports.loadTranspiled = async (file, root) => {
  const rolldown = installed("rolldown", file);
  if (rolldown) return bundled(rolldown, file);
  for (const [name, compile] of Object.entries(COMPILERS)) {
    const compiler = installed(name, file);
    if (!compiler) continue;
    hook(root, (source, text) => compile(compiler, source, text));
    return require(file);
  }
};

/** @param {string} file @param {number} line @param {number} column @returns {[string, number]} */
exports.originalLine = (file, line, column) => {
  const entry = sourceMaps.get(file)?.findEntry(line - 1, column - 1);
  if (!entry?.originalSource) return [file, line];
  return [path.resolve(path.dirname(file), entry.originalSource), entry.originalLine + 1];
};
