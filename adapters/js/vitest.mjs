// vitest loads this as a `globalSetup` file or as a reporter. Either is enough.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

/** @type {typeof import("./guard.cjs")} */
const { guard } = createRequire(import.meta.url)("./guard.cjs");
const PROBE = fileURLToPath(import.meta.url).replace(/\.mjs$/, "-probe.mjs");

/**
 * @typedef {object} Config
 * @property {string} root
 * @property {boolean} watch
 * @property {string[]} setupFiles
 * @property {{ enabled?: boolean }} [browser]
 * @property {{ exclude?: string[] }} [coverage]
 * @property {{ updateSnapshot: string }} snapshotOptions
 * @typedef {{ config: Config, projects?: { config: Config }[], vitest?: Vitest }} Vitest
 */

/**
 * @param {Vitest} vitest
 */
function start({ config, projects = [] }) {
  if (!guard("vitest", { folder: config.root, watching: config.watch })) return;
  config.coverage?.exclude?.push("**/.forge/**");
  for (const project of [config, ...projects.map((each) => each.config)]) {
    if (!project.browser?.enabled && !project.setupFiles.includes(PROBE))
      project.setupFiles = [PROBE, ...project.setupFiles];
    if (process.env.FORGE_JS_WANTED) project.snapshotOptions.updateSnapshot = "none";
  }
}

/** @param {Vitest} project */
export default function forge(project) {
  if (!new.target) return start(project.vitest ?? project);
  /** @type {Vitest} */
  let vitest;
  return {
    /** @param {Vitest} given */
    onInit(given) {
      vitest = given;
      start(vitest);
    },
    // Before vitest 3, the projects are not known until now.
    onPathsCollected: () => start(vitest),
  };
}
