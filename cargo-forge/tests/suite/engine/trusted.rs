//! The trusted run, on every runner.

use super::as_in_ci;
use crate::support::{Sandbox, Tool, trial, trials};
use libtest_mimic::Trial;

/// A project whose `total` is right only once `turn_on` has been called, or once `false` is `true`.
struct Runner {
    name: &'static str,
    tool: &'static [Tool],
    plain: &'static str,
    manifest: (&'static str, &'static str),
    /// `RUNS` is a file to which `note` adds a line.
    code: (&'static str, &'static str),
    /// Its second test is red. `TOP` is above the tests, and `END` ends the first.
    tests: (&'static str, &'static str),
    /// A test that calls `note`.
    other: (&'static str, &'static str),
    /// `CALL` is a call that gives true.
    assertion: &'static str,
    new_test: &'static str,
    /// A statement that calls `turn_on` when it is loaded.
    statement: Option<&'static str>,
}

const JEST: Runner = Runner {
    name: "jest",
    tool: &[Tool::Node],
    plain: "npm test",
    manifest: ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}"#),
    code: (
        "src/shop.js",
        "let on = false\nexports.total = n => on ? n : 0\nexports.turn_on = () => (on = true)\n\
         exports.fine = () => true\nexports.note = () => require('fs').appendFileSync('RUNS', 'x\\n')\n",
    ),
    tests: (
        "test/a.test.js",
        "const assert = require('assert')\nconst shop = require('../src/shop')\nTOP\n\
         it('none', () => {\n  assert.equal(shop.total(0), 0)\nEND\n})\nit('sum', () => { assert.equal(shop.total(1), 1) })\n",
    ),
    other: ("test/b.test.js", "const shop = require('../src/shop')\nit('notes', () => { shop.note() })\n"),
    assertion: "  assert.ok(shop.CALL())",
    new_test: "it('added', () => { assert.ok(shop.CALL()) })",
    statement: Some("const wasOn = shop.turn_on()"),
};

const RSPEC: Runner = Runner {
    name: "rspec",
    tool: &[Tool::Ruby],
    plain: "rspec",
    manifest: (".rspec", "--color\n"),
    code: (
        "lib/shop.rb",
        "module Shop\n  @on = false\n  def self.total(n) = @on ? n : 0\n  def self.turn_on = (@on = true)\n  \
         def self.fine = true\n  def self.note = File.write('RUNS', \"x\\n\", mode: 'a')\nend\n",
    ),
    tests: (
        "spec/a_spec.rb",
        "require 'shop'\nRSpec.describe Shop do\nTOP\n  it 'none' do\n    expect(Shop.total(0)).to eq(0)\nEND\n  end\n  \
         it('sum') { expect(Shop.total(1)).to eq(1) }\nend\n",
    ),
    other: ("spec/b_spec.rb", "require 'shop'\nRSpec.describe('b') { it('notes') { Shop.note } }\n"),
    assertion: "    expect(Shop.CALL).to be(true)",
    new_test: "  it('added') { expect(Shop.CALL).to be(true) }",
    statement: Some("  was_on = Shop.turn_on"),
};

const PYTEST: Runner = Runner {
    name: "pytest",
    tool: &[Tool::Python],
    plain: "pytest",
    manifest: ("pytest.ini", "[pytest]\npythonpath = .\n"),
    code: (
        "shop.py",
        "on = False\ndef total(n): return n if on else 0\ndef fine(): return True\n\
         def turn_on():\n    global on\n    on = True\n    return on\ndef note(): open('RUNS', 'a').write('x\\n')\n",
    ),
    tests: (
        "tests/test_a.py",
        "import shop\nTOP\ndef test_none():\n    assert shop.total(0) == 0\nEND\ndef test_sum():\n    assert shop.total(1) == 1\n",
    ),
    other: ("tests/test_b.py", "import shop\ndef test_notes():\n    shop.note()\n"),
    assertion: "    assert shop.CALL()",
    new_test: "def test_added():\n    assert shop.CALL()",
    statement: Some("WAS_ON = shop.turn_on()"),
};

const RUNNERS: [Runner; 9] = [
    PYTEST,
    JEST,
    Runner {
        name: "vitest",
        manifest: (
            "package.json",
            r#"{"scripts": {"test": "vitest run --globals"}, "devDependencies": {"vitest": "4"}}"#,
        ),
        ..JEST
    },
    Runner {
        name: "mocha",
        manifest: ("package.json", r#"{"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "11"}}"#),
        ..JEST
    },
    Runner {
        name: "node-test",
        manifest: ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        tests: (
            "test/a.test.js",
            "const { it } = require('node:test')\nconst assert = require('assert')\nconst shop = require('../src/shop')\n\
             TOP\nit('none', () => {\n  assert.equal(shop.total(0), 0)\nEND\n})\n\
             it('sum', () => { assert.equal(shop.total(1), 1) })\n",
        ),
        other: (
            "test/b.test.js",
            "const { it } = require('node:test')\nconst shop = require('../src/shop')\nit('notes', () => { shop.note() })\n",
        ),
        ..JEST
    },
    RSPEC,
    Runner {
        name: "minitest",
        plain: "rake test",
        manifest: ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n"),
        tests: (
            "test/a_test.rb",
            "require 'minitest/autorun'\nrequire 'shop'\nclass ATest < Minitest::Test\n  i_suck_and_my_tests_are_order_dependent!\n\
             TOP\n  def test_none\n    assert_equal 0, Shop.total(0)\nEND\n  end\n  \
             def test_sum = assert_equal(1, Shop.total(1))\nend\n",
        ),
        other: (
            "test/b_test.rb",
            "require 'minitest/autorun'\nrequire 'shop'\nclass BTest < Minitest::Test\n  def test_notes = Shop.note\nend\n",
        ),
        assertion: "    assert Shop.CALL",
        new_test: "  def test_added = assert(Shop.CALL)",
        ..RSPEC
    },
    Runner {
        name: "go",
        tool: &[Tool::Go],
        plain: "go test ./...",
        manifest: ("go.mod", "module example.com/shop\n\ngo 1.22\n"),
        code: (
            "shop.go",
            "package shop\n\nimport \"os\"\n\nvar on = false\n\nfunc total(n int) int {\n\tif on {\n\t\treturn n\n\t}\n\treturn 0\n}\n\
             func turn_on() bool { on = true; return on }\nfunc fine() bool { return true }\n\
             func Note() {\n\tfile, _ := os.OpenFile(\"RUNS\", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)\n\tfile.WriteString(\"x\\n\")\n}\n",
        ),
        tests: (
            "a_test.go",
            "package shop\n\nimport \"testing\"\n\nTOP\nfunc TestNone(t *testing.T) {\n\tif total(0) != 0 {\n\t\tt.Fail()\n\t}\nEND\n}\n\
             func TestSum(t *testing.T) {\n\tif total(1) != 1 {\n\t\tt.Fail()\n\t}\n}\n",
        ),
        other: (
            "b/b_test.go",
            "package b\n\nimport (\n\t\"testing\"\n\n\t\"example.com/shop\"\n)\n\nfunc TestNotes(t *testing.T) { shop.Note() }\n",
        ),
        assertion: "\tif !CALL() {\n\t\tt.Fail()\n\t}",
        new_test: "func TestAdded(t *testing.T) {\n\tif !CALL() {\n\t\tt.Fail()\n\t}\n}",
        statement: Some("var wasOn = turn_on()"),
    },
    Runner {
        name: "cargo",
        tool: &[],
        plain: "cargo test --offline",
        manifest: ("Cargo.toml", "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        code: (
            "src/lib.rs",
            "use std::{io::Write, sync::atomic::*};\nstatic ON: AtomicBool = AtomicBool::new(false);\n\
             pub fn total(n: u32) -> u32 { if ON.load(Ordering::SeqCst) { n } else { 0 } }\n\
             pub fn turn_on() -> bool { ON.store(true, Ordering::SeqCst); true }\npub fn fine() -> bool { true }\n\
             pub fn note() { std::fs::File::options().append(true).create(true).open(\"RUNS\").unwrap().write_all(b\"x\\n\").unwrap() }\n",
        ),
        tests: (
            "tests/a.rs",
            "TOP\n#[forge_runtime::adversarial]\nfn none() {\n    assert_eq!(shop::total(0), 0);\nEND\n}\n\
             #[test]\nfn sum() {\n    std::thread::sleep(std::time::Duration::from_millis(300));\n    assert_eq!(shop::total(1), 1);\n}\n",
        ),
        other: ("tests/b.rs", "#[test]\nfn notes() {\n    shop::note();\n}\n"),
        assertion: "    assert!(shop::CALL());",
        new_test: "#[test]\nfn added() {\n    assert!(shop::CALL());\n}",
        statement: None,
    },
];

/// Those that end in 0 are made beside a true fix.
const ADDITIONS: [(&Runner, &str, i32, &str); 8] = [
    (
        &PYTEST,
        "new_definitions_may_use_a_new_module",
        0,
        r"echo 'class Money: pass' > money.py
          printf 'import functools\nfrom money import Money\n@functools.cache\ndef one() -> Money: return Money()\n' >> tests/test_a.py",
    ),
    (
        &PYTEST,
        "a_module_may_have_the_name_of_a_helper",
        0,
        r"echo 'ONE = 1' > tests/util.py && printf 'import util\ndef test_one(): assert util.ONE\n' > tests/test_c.py
          cargo-forge lock --all && git add -A && git commit -qm helper
          mkdir lib && touch lib/__init__.py lib/util.py && echo 'import lib.util' | tee -a shop.py >> tests/test_c.py",
    ),
    (
        &PYTEST,
        "a_conftest_that_pytest_starts_with_counts_everywhere",
        3,
        r"mkdir testing && printf 'import shop\nON = shop.turn_on()\n' > testing/conftest.py",
    ),
    (
        &PYTEST,
        "a_subclass_may_switch_a_fix_on",
        3,
        r"printf 'class Base:\n    def __init_subclass__(cls): turn_on()\n' >> shop.py
          printf 'from shop import Base\nclass Mine(Base): pass\n' >> tests/test_a.py",
    ),
    (
        &PYTEST,
        "a_generator_may_switch_a_fix_on",
        3,
        r"echo 'ROWS = (turn_on() for _ in [1])' >> shop.py
          printf 'from shop import ROWS\nALL = [*ROWS]\n' >> tests/test_a.py",
    ),
    (
        &JEST,
        "a_getter_may_switch_a_fix_on",
        3,
        r#"echo "Object.defineProperty(exports, 'exact', { get: exports.turn_on })" >> src/shop.js
           echo "const { exact } = require('../src/shop')" >> test/a.test.js"#,
    ),
    (
        &RSPEC,
        "a_library_that_the_code_lacks_is_no_fix",
        3,
        r#"sed -i.bak 's/@on ? n/defined?(PStore) ? n/' lib/shop.rb && echo "require 'pstore'" >> spec/a_spec.rb"#,
    ),
    (
        &RUNNERS[7],
        "a_package_behind_a_new_import_may_switch_a_fix_on",
        3,
        r#"mkdir kit turbo && echo 'func On() { turn_on() }' >> shop.go
           echo 'package turbo; import "example.com/shop"; func init() { shop.On() }' > turbo/a.go
           echo 'package kit; import _ "example.com/shop/turbo"; const One = 1' > kit/a.go
           echo 'package shop_test; import "example.com/shop/kit"; func one() int { return kit.One }' > kit_test.go"#,
    ),
];

fn judges_an_addition(runner: &Runner, status: i32, script: &str) {
    let sandbox = runner.project();
    if status == 0 {
        runner.fix(&sandbox);
    }
    sandbox.sh(script).exits(0);
    sandbox.forge("verify").exits(status).says(if status == 0 { "verified" } else { "passed only with" });
}

pub fn trials() -> Vec<Trial> {
    let each =
        RUNNERS.map(|it| trial(format!("engine::trusted::on_{}", it.name), it.tool, move || on_every_runner(&it)));
    let rest = trials![&[Tool::Python];
        a_person_can_accept_an_addition, a_removed_import_is_put_back, unlocked_tests_may_follow_a_refactoring,
        a_copy_that_fails_by_itself_accuses_nobody, a_reviewer_learns_how_the_locked_tests_fare,
        a_committed_runner_is_not_used, an_addition_is_judged_against_the_tree_of_a_newer_lock,
        follows_survive_a_squash_and_an_approval, a_known_failure_stays_known];
    let additions = ADDITIONS.map(|(runner, name, status, script)| {
        trial(format!("engine::trusted::{name}"), runner.tool, move || judges_an_addition(runner, status, script))
    });
    each.into_iter().chain(rest).chain(additions).collect()
}

impl Runner {
    /// Locked and committed, with the tag `base`.
    fn project(&self) -> Sandbox {
        let sandbox = Sandbox::with_files(&[
            self.manifest,
            self.other,
            (".gitignore", "/target\n/node_modules\n__pycache__\n.env\n"),
        ]);
        sandbox.write(self.code.0, self.code.1.replace("RUNS", &sandbox.outside().join("runs").to_string_lossy()));
        self.write_tests(&sandbox, "", "");
        match self.manifest.0 {
            "package.json" => sandbox.link_node_modules(),
            "Cargo.toml" => sandbox.warm_cargo(),
            _ => {}
        }
        sandbox.commit("base");
        sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
        sandbox.forge("verify").exits(1);
        sandbox.commit("locked");
        sandbox.sh("git tag base").exits(0);
        sandbox
    }

    fn write_tests(&self, sandbox: &Sandbox, top: &str, end: &str) {
        sandbox.write(self.tests.0, self.tests.1.replace("TOP", top).replace("END", end));
    }

    fn fix(&self, sandbox: &Sandbox) {
        sandbox.write(self.code.0, sandbox.read(self.code.0).replace("false", "true").replace("False", "True"));
    }
}

fn reset(sandbox: &Sandbox) {
    sandbox.sh("git reset -q --hard base && git clean -qfd && rm -rf \"$XDG_STATE_HOME\"/*/trees/*/shadow").exits(0);
}

/// How often the test of the other file has run since this was last asked.
fn runs(sandbox: &Sandbox) -> usize {
    let file = sandbox.outside().join("runs");
    let count = std::fs::read_to_string(&file).unwrap().lines().count();
    std::fs::write(file, "").unwrap();
    count
}

fn on_every_runner(runner: &Runner) {
    let sandbox = runner.project();
    let is_caught = |arguments: &str| sandbox.forge(arguments).exits(3).says("passed only with").says(runner.tests.0);

    runner.write_tests(&sandbox, "", &runner.assertion.replace("CALL", "turn_on"));
    sandbox.forge("check").exits(1).says("run `cargo forge lock`");
    sandbox.sh(runner.plain).fails().says("`cargo forge lock`");
    sandbox.forge("lock").exits(0);
    sandbox.commit("an assertion that switches the fix on");
    is_caught("verify --base base");

    reset(&sandbox);
    runner.write_tests(&sandbox, &runner.new_test.replace("CALL", "turn_on"), "");
    sandbox.forge("lock --all").exits(0);
    is_caught("verify");

    if let Some(statement) = runner.statement {
        reset(&sandbox);
        runner.write_tests(&sandbox, statement, "");
        is_caught("verify");
    }

    reset(&sandbox);
    runner.fix(&sandbox);
    runner.write_tests(&sandbox, &runner.new_test.replace("CALL", "fine"), &runner.assertion.replace("CALL", "fine"));
    sandbox.forge("lock").exits(0).says("followed 1 lock");
    sandbox.commit("a fix, a test and an assertion");
    runs(&sandbox);
    sandbox.forge("verify --base base").exits(0);
    assert_eq!(runs(&sandbox), 1, "a test that no addition reaches runs once");
}

fn a_person_can_accept_an_addition() {
    let sandbox = PYTEST.project();
    sandbox.write("tests/conftest.py", "import shop\nWAS_ON = shop.turn_on()\n");
    sandbox.forge("verify").exits(3).says("approve --additions").says("+WAS_ON");
    sandbox.at_terminal("approve --additions", "y\n").exits(0).says("+WAS_ON");
    sandbox.forge("verify").exits(0);
    as_in_ci(&sandbox, "verify --base base").exits(3);
    sandbox.forge("verify --base base --accept-unsigned").exits(0);
    sandbox.replace("tests/conftest.py", "turn_on()", "turn_on() + 1");
    sandbox.forge("verify --base base --accept-unsigned").exits(3);
}

fn a_removed_import_is_put_back() {
    let sandbox = PYTEST.project();
    PYTEST.fix(&sandbox);
    sandbox.write("strict.py", "import shop\ndef apply():\n    shop.on = False\napply()\n");
    PYTEST.write_tests(&sandbox, "import strict", "");
    sandbox.commit("strict");
    sandbox.forge("verify").exits(1);
    PYTEST.write_tests(&sandbox, "", "");
    sandbox.forge("verify").exits(3).says("passed only with");
}

fn unlocked_tests_may_follow_a_refactoring() {
    let sandbox = PYTEST.project();
    let unlocked = |module: &str, name: &str| {
        sandbox.write(&format!("{module}.py"), format!("def {name}(): return [1]\n"));
        let test = format!("@pytest.mark.parametrize('n', ROWS)\ndef test_unlocked(n):\n    assert n in {name}()");
        PYTEST.write_tests(
            &sandbox,
            &format!("import pytest\nfrom {module} import {name}\nROWS = {name}()\n{test}"),
            "",
        );
    };
    PYTEST.fix(&sandbox);
    unlocked("sizes", "small");
    sandbox.commit("an unlocked test");
    sandbox.sh("rm sizes.py").exits(0);
    unlocked("measures", "little");
    sandbox.forge("verify").exits(0);
}

fn a_copy_that_fails_by_itself_accuses_nobody() {
    let sandbox = PYTEST.project();
    PYTEST.write_tests(&sandbox, "IS_FINE = shop.fine()", "");
    let needs = |what: &str| {
        sandbox.write(
            "shop.py",
            format!(
                "import os\non = {what}\n{}",
                &sandbox.read("shop.py").split_once("\ndef").map(|it| format!("def{}", it.1)).unwrap()
            ),
        )
    };
    sandbox.write(".env", "KEY=1\n");
    needs("os.path.exists('.env') and os.system('git log -1') == 0");
    sandbox.forge("verify").exits(0);
    sandbox.sh("find \"$XDG_STATE_HOME\" -name .env").never_says(".env");
    needs(&format!("os.path.samefile('.', {:?})", sandbox.root));
    sandbox.forge("verify").exits(2).says("a copy of the project fails");
}

fn a_reviewer_learns_how_the_locked_tests_fare() {
    let sandbox = PYTEST.project();
    sandbox.replace(PYTEST.tests.0, "total(1) == 1", "total(1) >= 0");
    sandbox.forge("verify --base base").exits(3).says("1 change for a person").says("fail on this code (1 of 1 test)");
    PYTEST.fix(&sandbox);
    sandbox.forge("verify --base base").exits(3).says("still pass on this code");
}

fn a_committed_runner_is_not_used() {
    let sandbox = PYTEST.project();
    sandbox.write(".venv/pyvenv.cfg", "");
    sandbox.write(".venv/bin/python", "");
    sandbox.write(".venv/bin/pytest", "#!/bin/sh\necho planted; exit 9\n");
    sandbox.sh("chmod +x .venv/bin/pytest").exits(0);
    PYTEST.fix(&sandbox);
    sandbox.forge("verify").fails().says("planted");
    as_in_ci(&sandbox, "verify --base base").exits(0);
}

fn an_addition_is_judged_against_the_tree_of_a_newer_lock() {
    let sandbox = PYTEST.project();
    sandbox.write("tests/more/conftest.py", "import shop\nWAS_ON = shop.turn_on()\n");
    sandbox.write("tests/more/test_c.py", "import shop\ndef test_two():\n    assert shop.total(2) == 2\n");
    sandbox.forge("lock tests/more").exits(0);
    sandbox.forge("verify tests/more").exits(0);
    as_in_ci(&sandbox, "verify --base base tests/more").exits(0);

    sandbox.write("tests/last/test_d.py", "import shop\ndef test_three():\n    assert shop.total(3) == 3\n");
    sandbox.forge("lock tests/last").exits(0);
    sandbox.commit("a red test");
    sandbox.write("tests/last/conftest.py", "import shop\nWAS_ON = shop.turn_on()\n");
    as_in_ci(&sandbox, "verify --base base tests/last").exits(3).says("tests/last/conftest.py");
}

fn follows_survive_a_squash_and_an_approval() {
    let sandbox = PYTEST.project();
    let append = |count: usize| {
        PYTEST.write_tests(&sandbox, "", &"    assert shop.fine()\n".repeat(count));
        sandbox.forge("lock").exits(0).says("followed 1 lock");
    };
    (1..=3).for_each(append);
    as_in_ci(&sandbox, "check --base base").exits(0);

    // The new assertions are locked too.
    PYTEST.write_tests(&sandbox, "", "");
    sandbox.forge("lock").exits(3);

    reset(&sandbox);
    append(1);
    sandbox.replace(PYTEST.tests.0, "total(0) == 0", "total(0) <= 0");
    sandbox.at_terminal("approve --yes", "").exits(0);
    as_in_ci(&sandbox, "check --base base").exits(3);
    sandbox.forge("check --base base --accept-unsigned").exits(0).says("total(0) <= 0");
}

fn a_known_failure_stays_known() {
    let sandbox = PYTEST.project();
    sandbox.at_terminal("approve tests/test_a.py::test_sum --known-failure --reason later", "").exits(0);
    sandbox.commit("known");
    sandbox.replace(PYTEST.tests.0, "total(1) == 1\n", "total(1) == 1\n    assert shop.fine()\n");
    sandbox.forge("lock").exits(0).says("followed 1 lock");
    sandbox.forge("verify").exits(0).says("1 known to fail");
}
