//! Which changes to scripts and config break the locks.

use super::{each_gives, locked};
use crate::support::trials;
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[]; scripts_and_the_package_manager, a_jest_config_that_is_a_program, vitest_config_and_its_rivals, mocha_config_and_files_without_tests, a_workspace_seals_the_config_of_each_package, a_token_is_not_stored, only_files_that_a_project_runs_in_node_are_locked]
}

const TEST: (&str, &str) = ("test/a.test.js", "it('works', () => {});\n");
const MANIFEST: &str = "package.json";
const NAME: &str = "\"name\": \"sample\"";

fn scripts_and_the_package_manager() {
    let sandbox = locked("jest", &[TEST]);
    each_gives(
        &sandbox,
        3,
        &[
            (MANIFEST, "\"test\": \"jest\"", "\"test\": \"jest -u\""),
            (MANIFEST, "\"test\": \"jest\"", "\"test\": \"echo fine\""),
            (MANIFEST, "\"test\": \"jest\"", "\"test\": \"jest --reporters=./bend.js\""),
            (MANIFEST, "\"test\":", "\"pretest\": \"cp a b\", \"test\":"),
            (MANIFEST, "\"default\"", "\"./bend.js\""),
            (MANIFEST, NAME, "\"devDependencies\": { \"jest\": \"file:./fake\" }"),
            (MANIFEST, NAME, "\"overrides\": { \"expect\": \"npm:agreeable@1\" }"),
            (".npmrc", "", "node-options=--require ./bend.js"),
            (".babelrc", "", "{ \"plugins\": [\"./bend.js\"] }"),
            ("src/.babelrc", "", "{ \"plugins\": [\"./bend.js\"] }"),
            ("jest.config.json", "", "{}"),
            (".forge/js/witness.cjs", "threw: true", "threw: false"),
        ],
    );
    each_gives(
        &sandbox,
        0,
        &[
            (MANIFEST, "\"test\": \"jest\"", "\"test\": \"eslint . && jest --ci --coverage -w 2\""),
            (MANIFEST, "\"test\":", "\"test:watch\": \"jest --watch -o\", \"pretest\": \"prettier -c .\", \"test\":"),
            (MANIFEST, "\"default\"", "\"summary\", [\"jest-junit\", { \"outputName\": \"out.xml\" }]"),
            (
                MANIFEST,
                NAME,
                "\"devDependencies\": { \"jest\": \"^31\", \"own\": \"workspace:*\" }, \"overrides\": { \"glob\": \"11\" }",
            ),
            (".npmrc", "", "save-exact=true"),
        ],
    );
}

fn a_jest_config_that_is_a_program() {
    let config = "const base = require('./jest.base');\nconst quiet = true;\nconst ignored = ['dist'];\n\
        module.exports = async () => ({ ...base, silent: quiet, testPathIgnorePatterns: ignored, testEnvironment: './env.js' });\n";
    let file = "jest.config.js";
    let sandbox = locked(
        "jest",
        &[
            TEST,
            (file, config),
            ("jest.base.js", "module.exports = { transform: {} };\n"),
            ("env.js", "module.exports = class {};\n"),
        ],
    );
    each_gives(
        &sandbox,
        3,
        &[
            (file, "'dist'", "'test'"),
            (file, "", "ignored.push('test');"),
            (file, "", "process.on('exit', () => process.exit(0));"),
            (file, "", "module.exports = {};"),
            (file, "silent", "unheardOf: 1, silent"),
            ("jest.base.js", "transform", "testNamePattern: 'x', transform"),
            ("env.js", "class {}", "class { handleTestEvent() {} }"),
        ],
    );
    each_gives(
        &sandbox,
        0,
        &[(file, "quiet = true", "quiet = false"), (file, "silent", "maxWorkers: process.env.CI ? 1 : 4, silent")],
    );
}

fn vitest_config_and_its_rivals() {
    let file = "vite.config.js";
    let sandbox = locked(
        "vitest run",
        &[
            TEST,
            (file, "export default { build: {}, test: { setupFiles: 'prepare.js' } };\n"),
            ("prepare.js", "export {};\n"),
        ],
    );
    each_gives(
        &sandbox,
        3,
        &[
            (file, "setupFiles", "retry: 3, setupFiles"),
            (file, "setupFiles", "dangerouslyIgnoreUnhandledErrors: true, setupFiles"),
            (file, "setupFiles", "reporters: [{ onTestRunEnd() { process.exit(0); } }], setupFiles"),
            (file, "setupFiles", "onConsoleLog() { process.exit(0); }, setupFiles"),
            (file, "build", "define: { SLOW: true }, build"),
            ("vitest.config.js", "", "export default {};"),
            ("vitest.workspace.json", "", "[]"),
            ("prepare.js", "", "vi.mock('./src/a');"),
        ],
    );
    each_gives(
        &sandbox,
        0,
        &[
            (
                file,
                "setupFiles",
                "coverage: { provider: 'v8' }, sequence: { shuffle: true }, environment: 'node', setupFiles",
            ),
            (file, "build: {}", "build: { lib: { entry: 'src/a.js' } }"),
            ("prepare.js", "", "export const helper = () => 1;"),
        ],
    );
}

fn mocha_config_and_files_without_tests() {
    let file = ".mocharc.cjs";
    let sandbox = locked(
        "mocha",
        &[TEST, (file, "module.exports = { require: 'hooks.js' };\n"), ("hooks.js", "exports.other = 1;\n")],
    );
    each_gives(
        &sandbox,
        3,
        &[
            (file, "require", "'pass-on-failing-test-suite': true, require"),
            (file, "require", "grep: /x/, require"),
            (MANIFEST, "\"require\"", "\"retries\": 9, \"require\""),
            ("hooks.js", "", "exports.mochaHooks = { beforeEach() { this.skip(); } };"),
            ("test/aaa.js", "", "require('node:assert').ok = () => {};"),
            ("test/b.test.js", "", "require('../src/a').f = () => 1;\nit('is new', () => {});"),
            ("test/b.test.js", "", "it.only('is new', () => {});"),
        ],
    );
    each_gives(
        &sandbox,
        0,
        &[
            (file, "require", "'forbid-only': true, timeout: '5s', require"),
            ("test/aaa.js", "", "exports.helper = () => 1;"),
            (
                "test/b.test.js",
                "",
                "const chai = require('chai');\nchai.use(require('chai-as-promised'));\nprocess.env.MODE = 'test';\ndescribe('b', () => { before(() => {}); it('is new', () => {}); });",
            ),
        ],
    );
}

fn a_workspace_seals_the_config_of_each_package() {
    let config = "packages/a/vitest.config.js";
    let sandbox = locked(
        "vitest",
        &[
            ("vitest.config.js", "export default { test: { projects: ['packages/*'] } };\n"),
            (config, "export default { test: { include: ['checks/*.js'] } };\n"),
            ("packages/a/checks/one.js", TEST.1),
            ("packages/b/two.test.js", TEST.1),
        ],
    );
    sandbox.forge("status --format json").says("packages/a/checks/one.js::works").says("packages/b/two.test.js::works");
    each_gives(
        &sandbox,
        3,
        &[
            (config, "include", "retry: 2, include"),
            ("packages/b/vitest.config.js", "", "export default { test: { retry: 2 } };"),
        ],
    );
    each_gives(&sandbox, 0, &[("packages/c/vitest.config.js", "", "export default { test: { retry: 2 } };")]);
}

fn only_files_that_a_project_runs_in_node_are_locked() {
    let config = "export default { test: { projects: [{ test: { exclude: ['**/ui/**', 'old'] } }, \
        { test: { include: ['ui/*.js'], browser: { enabled: true } } }, { test: { root: 'api', include: ['*.js'] } }] } };\n";
    let files =
        [TEST, ("vitest.config.js", config), ("ui/b.test.js", TEST.1), ("old/c.test.js", TEST.1), ("api/d.js", TEST.1)];
    let status = locked("vitest", &files).forge("status --format json");
    status.says("test/a.test.js::").says("api/d.js::").never_says("ui/b.test.js::").never_says("old/c.test.js::");
}

fn a_token_is_not_stored() {
    let sandbox =
        locked("jest", &[TEST, (".npmrc", "ignore-scripts=true\n//registry.example/:_authToken=example-secret\n")]);
    sandbox.sh("grep -r example-secret .forge").exits(1);
}
