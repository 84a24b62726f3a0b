//! `init` leaves a suite as it was, and each way of running one gets a true verdict.

use crate::support::{Sandbox, Tool, trials};
use libtest_mimic::Trial;

const PROVING: &str = "CARGO_FORGE_NO_PROOF=0 cargo-forge init";
const SETTINGS: (&str, &str) = ("pytest.ini", "[pytest]\npythonpath = .\n");
const SHOP: (&str, &str) = ("shop.py", "HAS_TAX = True\nZONES = [1]\ndef total(prices): return sum(prices)\n");
const TEST: (&str, &str) = ("tests/test_shop.py", "from shop import total\ndef test_sum(): assert total([1]) == 1\n");
const CASE: &str = "import unittest\nfrom shop import total\nclass Totals(unittest.TestCase):\n    \
                    def test_sum(self): self.assertEqual(total([1]), 1)\n";

pub fn trials() -> Vec<Trial> {
    let python = trials![&[Tool::Python];
        a_conftest_that_would_hide_the_installed_package_goes_among_the_tests, wiring_that_changes_the_tests_is_undone,
        python_linters_stay_green, suites_that_cannot_be_guarded_are_named, code_cannot_switch_its_test_off,
        an_installed_copy_cannot_skip_its_test, an_empty_table_is_judged_by_what_it_was, require_all_counts_each_row,
        a_command_that_drops_the_environment_is_verified, a_command_that_goes_round_the_adapter_is_not_judged,
        a_test_that_needs_an_unlocked_one_is_explained, an_address_space_limit_gets_a_verdict, django_is_a_runner,
        a_project_that_needs_python_dash_m_is_verified, loose_folders_of_unittest_are_guarded, an_addition_cannot_switch_a_test_off];
    let node = trials![&[Tool::Node];
        a_package_may_merge_the_workspaces_config, every_javascript_runner_is_proven, an_old_runner_is_refused,
        lock_names_what_only_the_runner_finds, an_empty_javascript_table_is_judged_by_what_it_was];
    let go = trials![&[Tool::Go]; lines_that_the_user_added_are_kept, a_module_without_tests_is_left_alone];
    let ruby = trials![&[Tool::Ruby]; both_ruby_runners_are_proven];
    let rust = trials![&[]; cargo_lock_and_colours];
    [python, node, go, ruby, rust].into_iter().flatten().collect()
}

pub fn locked(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_files(files);
    sandbox.write(".gitignore", "__pycache__\n/node_modules\n/target\n");
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox.commit("locked");
    sandbox.sh("git tag base").exits(0);
    sandbox
}

fn a_conftest_that_would_hide_the_installed_package_goes_among_the_tests() {
    let sandbox = Sandbox::with_files(&[("setup.py", ""), ("shop.py", "total = None\n"), TEST]);
    let with_it = |script: &str| sandbox.sh(&format!("export PYTHONPATH=../site; {script}"));
    with_it("mkdir ../site && echo 'total = sum' > ../site/shop.py && pytest").exits(0);
    with_it(PROVING).exits(0).says("tests/conftest.py");
    with_it("test ! -e conftest.py && cargo-forge lock --all && pytest && cargo-forge verify").exits(0);
    sandbox.replace(TEST.0, "== 1", "> 0");
    with_it("pytest").exits(3);
}

fn wiring_that_changes_the_tests_is_undone() {
    let test = "import os\nif not os.path.exists('conftest.py'):\n    def test_one(): pass\n";
    let sandbox = Sandbox::with_files(&[SETTINGS, ("test_a.py", test), (".gitignore", "__pycache__\n")]);
    sandbox.commit("base");
    sandbox.sh(PROVING).exits(2).says("nothing was changed").says("no longer found: test_a.py::test_one");
    sandbox.sh("test -z \"$(git status --porcelain)\" && test ! -e .forge").exits(0);
}

fn python_linters_stay_green() {
    let settings = "[project]\nname = 'a'\nversion = '1'\n[tool.ruff.lint]\nselect = ['E', 'F', 'I', 'UP', 'PGH', \"PL\", \"D\"]\n\
                    isort.required-imports = ['from __future__ import annotations']\n[tool.ruff]\nexclude = ['test_a.py']\n";
    for test in [CASE, TEST.1] {
        let sandbox = Sandbox::with_files(&[("pyproject.toml", settings), ("test_a.py", test)]);
        sandbox
            .sh("cargo-forge init && ruff check . && ruff format --check . && black --check --exclude test_a .")
            .exits(0);
        sandbox.sh("cargo-forge init --remove && test \"$(ls | xargs)\" = 'pyproject.toml test_a.py'").exits(0);
    }
}

fn suites_that_cannot_be_guarded_are_named() {
    let web = [("web/package.json", "{}"), ("web/home.spec.ts", "import { test } from '@playwright/test'\n")];
    let sandbox = Sandbox::with_files(&[SETTINGS, SHOP, TEST, web[0], web[1]]);
    for command in ["init", "lock --all"] {
        sandbox.forge(command).exits(0).says("1 test file in web cannot be guarded: Playwright is not supported");
    }
}

fn code_cannot_switch_its_test_off() {
    let test = "import pytest, shop, sys\n@pytest.mark.skipif(not shop.HAS_TAX, reason='no tax')\ndef test_tax(): assert 0\n\
                @pytest.mark.skipif(sys.platform != 'plan9', reason='elsewhere')\ndef test_elsewhere(): pass\n";
    let sandbox = locked(&[SETTINGS, SHOP, (TEST.0, test)]);
    sandbox.replace("shop.py", "True", "False");
    sandbox.commit("green");
    for arguments in ["verify", "verify --base base"] {
        sandbox.forge(arguments).exits(1).says("1 locked test ran before").says("shop.py");
    }
}

fn an_installed_copy_cannot_skip_its_test() {
    let sandbox = locked(&[("pytest.ini", "[pytest]\n"), ("src/shop.py", SHOP.1), TEST]);
    sandbox.write("src/shop.py", "import unittest\ndef total(prices): raise unittest.SkipTest\n");
    let install =
        "mkdir ../site-packages && cp src/shop.py ../site-packages && export PYTHONPATH=$PWD/../site-packages";
    sandbox.sh(&format!("{install} && cargo-forge verify")).exits(3).says("the code under test skipped it");
}

fn an_empty_table_is_judged_by_what_it_was() {
    let test = "import pytest, shop\n@pytest.mark.parametrize('zone', list(shop.ZONES))\ndef test_zone(zone): pass\n\
                @pytest.mark.parametrize('n', list(range(0)))\ndef test_never(n): pass\n";
    let sandbox = locked(&[SETTINGS, SHOP, (TEST.0, test)]);
    sandbox.replace("shop.py", "[1]", "[2]");
    sandbox.sh("pytest && cargo-forge verify").exits(0).says("1 not run here");
    sandbox.replace("shop.py", "[2]", "[]");
    sandbox.forge("verify").exits(3).says("1 locked test ran before");
}

fn require_all_counts_each_row() {
    let test = "import pytest\n@pytest.mark.parametrize('n', [1, pytest.param(2, marks=pytest.mark.skip)])\ndef test_n(n): pass\n";
    let sandbox = locked(&[SETTINGS, (TEST.0, test)]);
    sandbox.forge("verify").exits(0);
    sandbox.forge("verify --require-all").exits(1).says("a row was skipped");
}

fn a_command_that_drops_the_environment_is_verified() {
    locked(&[SETTINGS, SHOP, TEST]).forge("verify --cmd 'env -i PATH=\"$PATH\" pytest'").exits(0).says("1 passed");
}

fn a_command_that_goes_round_the_adapter_is_not_judged() {
    let sandbox = locked(&[SETTINGS, SHOP, ("test_shop.py", CASE)]);
    sandbox.forge("verify --cmd 'python3 -m unittest'").exits(2).says("adapter cannot see");
}

fn a_test_that_needs_an_unlocked_one_is_explained() {
    let test = "import shop\ndef test_adds(): shop.ZONES.append(2)\ndef test_keeps(): assert len(shop.ZONES) == 2\n";
    let sandbox = Sandbox::with_files(&[SETTINGS, SHOP, (TEST.0, test)]);
    sandbox.sh("cargo-forge init && cargo-forge lock tests/test_shop.py::test_keeps").exits(0);
    sandbox.forge("verify").exits(1).says("passes after these unlocked tests").says("test_adds");
}

fn an_address_space_limit_gets_a_verdict() {
    let sandbox = locked(&[SETTINGS, SHOP, TEST]);
    for kilobytes in [900_000, 4_000_000] {
        sandbox.sh(&format!("ulimit -v {kilobytes} && RAYON_NUM_THREADS=32 cargo-forge check")).exits(0);
    }
}

fn a_project_that_needs_python_dash_m_is_verified() {
    let sandbox = locked(&[("tox.ini", "[pytest]\n"), SHOP, TEST]);
    sandbox.sh("python3 -m pytest && cargo-forge verify").exits(0);
}

fn loose_folders_of_unittest_are_guarded() {
    let left_out = format!("{CASE}def load_tests(*_): return unittest.TestSuite()\n");
    let sandbox = locked(&[SHOP, ("tests/unit/test_shop.py", CASE), ("tests/slow/test_shop.py", &left_out)]);
    sandbox.forge("verify").exits(0).says("1 passed, 1 not run here");
    sandbox.forge("verify --cmd 'python3 -m pytest tests/unit'").exits(2);
    sandbox.replace("tests/unit/test_shop.py", "), 1)", "), 2)");
    sandbox.sh("python3 -m unittest discover -s tests/unit").exits(3);
}

fn an_addition_cannot_switch_a_test_off() {
    let test =
        "import pytest, shop\n@pytest.mark.skipif(not shop.HAS_TAX, reason='no tax')\ndef test_tax(): assert 0\n";
    let sandbox = locked(&[
        SETTINGS,
        ("shop.py", "import sys\nHAS_TAX = 'off' not in sys.modules\n"),
        ("off.py", ""),
        (TEST.0, test),
    ]);
    sandbox.write("tests/conftest.py", "import off\n");
    sandbox.forge("verify").exits(1).says("ran before");
}

fn an_empty_javascript_table_is_judged_by_what_it_was() {
    let test = "it('a', () => {})\nfor (const zone of require('../zones')) it(`takes ${zone}`, () => {})\n\
                for (const shell of [1].filter(isNaN)) it(`starts ${shell}`, () => {})\n";
    let manifest = ("package.json", r#"{"scripts": {"test": "mocha"}}"#);
    let sandbox = locked(&[manifest, ("zones.js", "module.exports = [1]\n"), ("test/a.js", test)]);
    sandbox.link_node_modules();
    sandbox.sh("npm test && cargo-forge verify").exits(0).says("1 not run here");
    sandbox.replace("zones.js", "[1]", "[]");
    sandbox.forge("verify").exits(3).says("1 locked test ran before");
}

fn django_is_a_runner() {
    let manage = "import os, sys\nfrom django.core.management import execute_from_command_line\n\
                  os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nexecute_from_command_line(sys.argv)\n";
    let settings = "SECRET_KEY = 'x'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n";
    let tests = CASE.replace("import unittest", "from django import test as unittest")
        + "    async def test_later(self): self.assertEqual(total([]), 0)\n";
    let files =
        [("manage.py", manage), ("settings.py", settings), SHOP, ("app/__init__.py", ""), ("app/tests.py", &tests)];
    let sandbox = Sandbox::with_files(&files);
    sandbox.sh(PROVING).exits(0).says("Found unittest").never_says("could not check");
    sandbox.sh("cargo-forge lock --all && python3 manage.py test").exits(0).says("Ran 2 tests");
    sandbox.sh("python3 manage.py test -k later && cargo-forge verify").exits(0).says("2 passed");
    sandbox.forge("verify --cmd 'python3 manage.py test'").exits(0).says("2 passed");
    sandbox.replace("shop.py", "sum(prices)", "1");
    sandbox.forge("verify").exits(1).says("AssertionError: 1 != 0");
    sandbox.write("settings.py", "raise RuntimeError('no database')\n");
    sandbox.forge("verify").exits(1).says("no database");
    sandbox.write("settings.py", settings);
    sandbox.replace("app/tests.py", "[]), 0", "[]), 1");
    sandbox.sh("python3 manage.py test").exits(3);
}

fn a_package_may_merge_the_workspaces_config() {
    let merged = "import { mergeConfig } from 'vitest/config'\nimport shared from '../../vitest.config.js'\n\
                  export default mergeConfig(shared, { test: { name: 'core' } })\n";
    let sandbox = Sandbox::with_files(&[
        ("package.json", r#"{"type": "module", "scripts": {"test": "vitest run"}}"#),
        ("vitest.config.js", "export default { test: { projects: ['packages/*'] } }\n"),
        ("packages/core/vitest.config.js", merged),
        ("packages/core/a.test.js", "import { test } from 'vitest'\ntest('adds', () => {})\n"),
    ]);
    sandbox.link_node_modules();
    sandbox
        .sh("cargo-forge init && cargo-forge lock --all && npm test && cargo-forge verify")
        .exits(0)
        .says("1 passed");
}

fn every_javascript_runner_is_proven() {
    for (script, import) in [
        ("jest", ""),
        ("vitest run --globals", ""),
        ("mocha", ""),
        ("node --test", "const { it } = require('node:test')\n"),
    ] {
        let manifest = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
        let test =
            format!("{import}it('a', () => {{}})\nif (!require('fs').existsSync('.forge')) it('b', () => {{}})\n");
        let sandbox = Sandbox::with_files(&[("package.json", &manifest), ("test/a.test.js", &test)]);
        sandbox.link_node_modules();
        sandbox.sh(PROVING).exits(2).says("no longer found: test/a.test.js::b");
        sandbox.replace("test/a.test.js", ".forge", "other");
        sandbox.sh(PROVING).exits(0).never_says("could not check");
    }
}

fn an_old_runner_is_refused() {
    let sandbox = Sandbox::with_files(&[
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ("a.test.js", "it('a', () => {})\n"),
        ("node_modules/jest/package.json", r#"{"version": "27.5.1", "bin": "jest.js"}"#),
    ]);
    sandbox.sh(PROVING).exits(2).says("jest 27.5.1 is too old");
    sandbox.sh("test ! -e .forge && cargo-forge init && cargo-forge lock a.test.js").exits(0);
    for command in ["doctor", "verify"] {
        sandbox.forge(command).exits(2).says("jest 27.5.1 is too old");
    }
}

fn lock_names_what_only_the_runner_finds() {
    let sandbox = Sandbox::with_files(&[
        ("package.json", r#"{"scripts": {"test": "jest"}}"#),
        ("jest.config.js", "module.exports = { testMatch: ['**/*.test.js', '**/*.' + ['check'].pop() + '.js'] }\n"),
        ("a.test.js", "it('a', () => {})\n"),
        ("more/b.check.js", "it('b', () => {})\n"),
    ]);
    sandbox.link_node_modules();
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0).says("more/b.check.js::b");
}

fn lines_that_the_user_added_are_kept() {
    let sandbox = Sandbox::with_files(&[("go.mod", "module m\n\ngo 1.22\n"), ("m.go", "package m\n")]);
    sandbox.sh("cargo-forge init && cargo-forge install github skill").exits(0);
    let files =
        ".github/workflows/cargo-forge.yml forgeguard/guard_test.go .agents/skills/*/SKILL.md .forge/.gitignore";
    sandbox.sh(&format!("for file in {files}; do echo \"var mine$(basename $file)\" >> $file; done")).exits(0);
    for command in ["init", "install skill", "install github --remove"] {
        sandbox.forge(command).exits(0).says("had lines that may be yours");
    }
    sandbox.forge("init --remove").exits(0).never_says("may be yours");
    sandbox.sh("test $(grep -rh '^var mine' .forge \"$XDG_STATE_HOME\" | sort -u | wc -l) = 4").exits(0);
}

fn a_module_without_tests_is_left_alone() {
    let test = "package a\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {}\n";
    let sandbox = Sandbox::with_files(&[("a/go.mod", "module a\n"), ("a/a_test.go", test), ("b/go.mod", "module b\n")]);
    sandbox.sh(PROVING).exits(0).says("go in a").never_says("go in b").never_says("could not check");
}

fn both_ruby_runners_are_proven() {
    let spec = "RSpec.describe('a') do\n  it('b') {} unless File.exist?('.forge')\n  it('c') {}\nend\n";
    let test = "require 'minitest/autorun'\nclass ATest < Minitest::Test\n  def test_c; end\n  \
                unless File.exist?('.forge')\n    def test_b; end\n  end\nend\n";
    for (file, text) in [("spec/a_spec.rb", spec), ("test/a_test.rb", test)] {
        let sandbox = Sandbox::with_files(&[(file, text), ("Gemfile", "")]);
        sandbox.sh(PROVING).exits(2).says("no longer found");
        sandbox.replace(file, ".forge", "other");
        sandbox.sh(PROVING).exits(0).never_says("could not check");
    }
}

fn cargo_lock_and_colours() {
    let tests = "macro_rules! made { ($name:ident) => { #[test] fn $name() {} }; }\nmade!(by_a_macro);\n#[test]\nfn plain() {}\n";
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    let sandbox = Sandbox::with_files(&[("Cargo.toml", manifest), ("src/lib.rs", ""), ("tests/a.rs", tests)]);
    sandbox.warm_cargo();
    sandbox.sh("cargo generate-lockfile").exits(0);
    sandbox.sh(PROVING).exits(0).says("Wrote Cargo.lock");
    sandbox.sh("cargo test --locked --no-run && cargo-forge lock --all").exits(0).says("tests/a.rs::by_a_macro");
    sandbox.sh("TERM=xterm cargo-forge verify --cmd 'cargo test -- --color always'").exits(0);
}
