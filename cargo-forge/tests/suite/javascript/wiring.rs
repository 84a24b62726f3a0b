//! `init` on the ways in which people write scripts and config.

use super::manifest;
use crate::support::{Sandbox, trials};
use cargo_forge::internals::stack::{self, TestWish};
use cargo_forge::internals::tree::Tree;
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[]; init_is_idempotent_and_remove_undoes_it_exactly, a_missing_runner_is_named_with_the_remedy, config_that_does_not_parse_is_refused, new_tests_join_the_earlier_ones]
}

/// A test script, a file, its text, and what it or package.json must say afterwards.
const LAYOUTS: &[(&str, &str, &str, &str)] = &[
    ("", "package.json", "{\"scripts\":{\"test\":\"jest\"}}", "\"jest\": { \"globalSetup\""),
    (
        "",
        "package.json",
        "\u{feff}{\r\n\t\"scripts\": {\r\n\t\t\"test\": \"mocha\"\r\n\t}\r\n}\r\n",
        "\t\"mocha\": {\r\n\t\t\"require\"",
    ),
    ("jest", "jest.config.js", "module.exports = {};\n", "\n  globalSetup: \"<rootDir>/.forge"),
    ("jest", "jest.config.json", "{\n    \"rootDir\": \"src\"\n}\n", "\n    \"globalSetup\": \"<rootDir>/../.forge"),
    (
        "jest",
        "jest.config.ts",
        "export default {\n  globalSetup: './up.js', // first\n  reporters: [\n    'default',\n  ],\n} satisfies Config;\n",
        "[\n    '<rootDir>/.forge/js/jest.cjs',\n    'default'",
    ),
    (
        "jest --ci",
        "jest.config.js",
        "module.exports = { ...require('shared-config') };\n",
        "--ci --reporters=./.forge/js/jest.cjs --reporters=default",
    ),
    ("vitest", "README", "", ""),
    (
        "vitest",
        "vite.config.ts",
        "import { defineConfig } from 'vite';\n\nexport default defineConfig(() => {\n  return {\n    plugins: [],\n  };\n});\n",
        "    test: {\n      globalSetup: ['./.forge/js/vitest.mjs'],\n    },",
    ),
    (
        "vitest run",
        "vitest.config.js",
        "export default { test: { globalSetup: ['a.js'] } };\n",
        "['./.forge/js/vitest.mjs', 'a.js']",
    ),
    (
        "vitest run",
        "vitest.config.js",
        "export { default } from 'shared-config';\n",
        "run --reporter=./.forge/js/vitest.mjs",
    ),
    ("c8 node --test test/", "README", "", "node --test --require=./.forge/js/node-test.cjs"),
];

fn init_is_idempotent_and_remove_undoes_it_exactly() {
    for &(script, file, text, expected) in LAYOUTS {
        let sandbox = Sandbox::with_files(&[("package.json", &manifest(script)), (file, text)]);
        let files = || sandbox.sh("find . -type f ! -path './.forge/*' | sort | xargs tail -n +1").stdout;
        let original = files();
        sandbox.forge("init").exits(0);
        let wired = files();
        assert!(wired.contains(expected) && wired.contains(".forge/js/"), "no `{expected}` in:\n{wired}");
        sandbox.forge("init").exits(0);
        assert_eq!(files(), wired);
        sandbox.forge("init --remove").exits(0);
        assert_eq!(files(), original);
    }
}

fn a_missing_runner_is_named_with_the_remedy() {
    let sandbox = super::locked("vitest", &[("a.test.js", "it('works', () => {});\n"), ("pnpm-lock.yaml", "")]);
    sandbox.forge("verify").exits(2).says(if cargo_forge::internals::platform::find_program("node").is_some() {
        "pnpm install"
    } else {
        "Node.js"
    });
}

fn new_tests_join_the_earlier_ones() {
    let sandbox = Sandbox::with_files(&[("package.json", &manifest("jest")), ("tests/adversarial/a.test.ts", "")]);
    let wish = TestWish { slug: "empty", round: 2, dir: None, subject: None };
    let path = stack::named("jest").unwrap().test_path(&Tree::open(&sandbox.root), "", &wish);
    assert_eq!(path.unwrap(), "tests/adversarial/adversarial_r2_empty.test.ts");
}

fn config_that_does_not_parse_is_refused() {
    for (script, file, text) in [
        ("jest", "package.json", "{\"scripts\": "),
        ("jest", "jest.config.js", "module.exports = {"),
        ("mocha", ".mocharc.yml", "spec: ["),
    ] {
        let sandbox = Sandbox::with_files(&[("package.json", &manifest(script)), (file, text)]);
        sandbox.forge("init").exits(2).says(&format!("{file} does not parse"));
        assert!(!sandbox.root.join(".forge/js").exists());
    }
}
