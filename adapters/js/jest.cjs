// jest loads this both as its `globalSetup` and as a reporter. Either is enough: `--reporters` drops only the one, and
// a run that finds no test starts only the other.
const path = require("node:path");
const { guard } = require("./guard.cjs");

const PROBE = path.join(__dirname, "jest-probe.cjs");
const SHIMS = "[\\\\/]\\.forge[\\\\/]js[\\\\/]";

/**
 * @typedef {{ rootDir: string, watch: boolean, watchAll: boolean }} GlobalConfig
 * @typedef {object} ProjectConfig
 * @property {string[]} setupFilesAfterEnv
 * @property {string[]} coveragePathIgnorePatterns
 * @property {string[]} transformIgnorePatterns
 */

/** @param {ProjectConfig} project */
function addProbe(project) {
  if (project.setupFilesAfterEnv.includes(PROBE)) return;
  // The config is frozen, but its lists are not.
  project.setupFilesAfterEnv.unshift(PROBE);
  project.coveragePathIgnorePatterns.push(SHIMS);
  project.transformIgnorePatterns.push(SHIMS);
}

/**
 * @param {GlobalConfig} config
 * @param {ProjectConfig} project
 */
function forge(config, project) {
  const watching = config.watch || config.watchAll;
  const isWatched = guard("jest", { folder: config.rootDir, watching });
  if (!new.target) return isWatched ? addProbe(project) : undefined;
  return {
    /** @param {{ context: { config: ProjectConfig } }} test */
    onTestFileStart: (test) => (isWatched ? addProbe(test.context.config) : undefined),
  };
}

module.exports = forge;
