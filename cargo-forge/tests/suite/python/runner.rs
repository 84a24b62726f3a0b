//! The shim and `verify`, against the real pytest and its plugins.

use super::{QUICK, locked};
use crate::support::{Sandbox, Tool, trials};
use cargo_forge::internals::config::Config;
use cargo_forge::internals::stack::{self, LockedTest, Outcome, Session, TestWish};
use cargo_forge::internals::tree::Tree;
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python];
        every_kind_of_test_shows_a_receipt,
        workers_and_coverage_keep_working,
        watch_mode_checks_its_runs,
        a_picked_subset_stays_green,
        sealed_conditions_excuse_a_test,
        a_failed_subtest_fails_its_test,
        a_known_failure_stays_green_and_stays_locked,
        broken_code_is_a_failure_and_not_tampering,
        verify_ignores_stale_bytecode_unlocked_files_and_the_environment,
        verify_takes_receipts_from_a_custom_command,
        a_failure_is_told_from_an_error,
    ]
}

const CODE: (&str, &str) = ("calc.py", "def double(n):\n    return n * 2\n");
const TABLE: (&str, &str) = (
    "tests/test_table.py",
    "import pytest\nfrom calc import double\n\n@pytest.mark.parametrize('n', [1, 2, 3])\n\
     def test_double(n):\n    assert double(n) == n + n\n\ndef test_zero():\n    assert double(0) == 0\n",
);

const KINDS: &str = r#"
import asyncio, unittest
from unittest import mock
import pytest
from calc import double

@pytest.mark.asyncio
async def test_async():
    await asyncio.sleep(0)

@mock.patch("calc.double")
def test_patched(fake, tmp_path):
    assert fake is not double

class Shared:
    def test_inherited(self):
        assert double(self.n) == 4

class TestOuter(Shared):
    n = 2

    class TestInner:
        @staticmethod
        def test_static():
            with pytest.raises(TypeError):
                double(None)

class Waiting(unittest.IsolatedAsyncioTestCase):
    async def test_async(self):
        self.assertEqual(double(1), pytest.approx(2))
"#;

fn every_kind_of_test_shows_a_receipt() {
    let sandbox = locked(&[CODE, ("tests/test_kinds.py", KINDS)]);
    sandbox.sh("pytest").exits(0).says("5 passed");
    sandbox.forge("verify --require-all").exits(0).says("5 passed");
}

fn workers_and_coverage_keep_working() {
    let spare = "def double(n):\n    return n * 2\n\ndef spare():\n    return 1\n";
    let sandbox = locked(&[("pytest.ini", "[pytest]\naddopts = -n 2 --cov=calc\n"), (CODE.0, spare), TABLE]);
    sandbox.sh("pytest").exits(0).says("75%");
    sandbox.forge("verify").exits(0).says("2 passed");
    sandbox.replace(CODE.0, "return n * 2", "__import__('pytest').skip()");
    sandbox.sh("pytest").exits(3).says("the code under test skipped it");
}

fn watch_mode_checks_its_runs() {
    let sandbox = locked(&[CODE, TABLE]);
    let until = |text: &str| format!("for _ in $(seq 600); do grep -q '{text}' ../log && break; sleep 0.1; done");
    let (start, edit) = ("pytest --looponfail > ../log 2>&1 &", "sed -i 's/n + n/2 * n/' tests/test_table.py");
    let script = format!(
        "export PYTHONUNBUFFERED=1; {start} {}; sleep 1; {edit}; {}; kill $!; cat ../log",
        until("waiting for changes"),
        until("refused")
    );
    sandbox.sh(&script).says("4 passed").says("cargo forge refused the run");
}

fn a_picked_subset_stays_green() {
    let sandbox = locked(&[QUICK, CODE, TABLE]);
    for picked in ["-k zero", "'tests/test_table.py::test_double[2]'", "--collect-only"] {
        sandbox.sh(&format!("pytest {picked}")).exits(0);
    }
    sandbox
        .sh("cd tests && PYTEST_ADDOPTS='-k zero' coverage run -m pytest && coverage report")
        .exits(0)
        .says("calc.py");
}

const CONDITIONAL: &str = r#"
import sys
import pytest

@pytest.mark.skipif(sys.platform != "plan9", reason="elsewhere")
def test_skipped(): assert False

@pytest.mark.xfail
def test_expected_to_fail(): assert False

@pytest.mark.parametrize("n", [1] if sys.platform == "plan9" else [])
def test_without_cases(n): assert False

@pytest.mark.slow
def test_deselected(): assert False

if sys.platform == "plan9":
    def test_undefined(): assert False

def test_here(): assert True
"#;

fn sealed_conditions_excuse_a_test() {
    let sandbox = locked(&[
        ("pytest.ini", &QUICK.1.replace("autoload", "autoload -m 'not slow'")),
        ("tests/test_some.py", CONDITIONAL),
        (
            "tests/test_optional.py",
            "import pytest\npytest.importorskip('no_such_module')\ndef test_a(): assert False\n",
        ),
        ("tests/old/conftest.py", "collect_ignore = ['test_old.py']\n"),
        ("tests/old/test_old.py", "def test_a(): assert False\n"),
    ]);
    sandbox.sh("pytest").exits(0);
    sandbox.forge("verify").exits(0).says("1 passed, 7 not run here");
    sandbox.forge("verify --require-all").exits(1);
}

fn a_failed_subtest_fails_its_test() {
    let test = "import unittest\nfrom calc import double\n\nclass Rows(unittest.TestCase):\n    def test_rows(self):\n        \
                for n in (2, 3):\n            with self.subTest(n):\n                self.assertEqual(double(n), n * n)\n";
    locked(&[QUICK, CODE, ("test_rows.py", test)]).forge("verify").exits(1).says("6 != 9");
}

fn a_known_failure_stays_green_and_stays_locked() {
    let sandbox = locked(&[QUICK, (CODE.0, "def double(n):\n    return n * n\n"), TABLE]);
    sandbox.sh("pytest").exits(1).says("2 failed");
    sandbox.at_terminal("approve tests/test_table.py::test_double --known-failure --reason later", "").exits(0);
    sandbox.sh("pytest").exits(0).says("2 passed, 2 xfailed");
    sandbox.forge("verify").exits(0).says("1 passed, 1 known to fail");

    for (from, to) in [("n + n", "n * n"), ("[1, 2, 3]", "[2]"), ("def test_double", "def double_later")] {
        sandbox.replace(TABLE.0, from, to);
        sandbox.sh("pytest").exits(3).says("test_double");
        sandbox.forge("verify").exits(3).says("test_double");
        sandbox.write(TABLE.0, TABLE.1);
    }

    // The mark excuses the failures of one test: no others, and no interference.
    sandbox.write(CODE.0, "def double(n):\n    return 1\n");
    sandbox.sh("pytest").exits(1).says("1 failed, 3 xfailed");
    sandbox.forge("verify").exits(1).says("test_zero");
    sandbox.write(CODE.0, "import pytest\n\ndef double(n):\n    return pytest.skip() if n else 0\n");
    sandbox.forge("verify").exits(3).says("the code under test skipped it");
}

fn broken_code_is_a_failure_and_not_tampering() {
    let sandbox = locked(&[QUICK, CODE, TABLE]);
    sandbox.write(CODE.0, "def double(:\n");
    sandbox.forge("verify").exits(1).says("SyntaxError");
    sandbox.sh("pytest").exits(2).never_says("no proof");
    sandbox.write(CODE.0, "import os\n\ndef double(n):\n    os.kill(os.getpid(), 9)\n");
    sandbox.forge("verify").exits(1).says("signal 9");
}

fn verify_ignores_stale_bytecode_unlocked_files_and_the_environment() {
    let sandbox = locked(&[QUICK, CODE, TABLE]);
    sandbox.sh("cargo-forge verify && pytest && cp -p calc.py ../old").exits(0);
    sandbox.replace(CODE.0, "* 2", "* 3");
    sandbox.sh("touch -r ../old calc.py && pytest").exits(0);
    sandbox.write("tests/test_first.py", "import calc\ncalc.double = lambda n: n + n\n");
    sandbox.sh("PYTEST_ADDOPTS='-k zero' cargo-forge verify").exits(1).says("assert 3 == (1 + 1)");
}

fn verify_takes_receipts_from_a_custom_command() {
    let sandbox = locked(&[QUICK, CODE, TABLE]);
    sandbox.forge("verify --cmd 'python -m pytest -q'").exits(0);
    sandbox.forge("verify --cmd 'pytest -k zero'").exits(3);
    sandbox.replace(CODE.0, "* 2", "* 30");
    sandbox.forge("verify --cmd 'pytest || true'").exits(3);
}

fn a_failure_is_told_from_an_error() {
    let copy = Sandbox::with_files(&[QUICK, ("calc.py", "def double(n):\n    return 0\n"), ("conftest.py", ""), TABLE]);
    let runner = crate::support::tools_dir().join("venv/bin/pytest");
    let mut config = Config::default();
    config.runner.entry("pytest".into()).or_default().command = vec![runner.display().to_string()];
    let pytest = stack::named("pytest").unwrap();
    let wish = TestWish { slug: "doubling", round: 1, dir: None, subject: None };
    let file = pytest.test_path(&Tree::open(&copy.root), "", &wish).unwrap();
    assert_eq!(file, "tests/test_adversarial_doubling_r1.py");
    copy.write(
        &file,
        "import calc\n\ndef test_wrong():\n    assert calc.double(2) == 4\n\ndef test_typo():\n    calc.dubble(2)\n",
    );

    let test = |name: &str| LockedTest {
        id: format!("{file}::{name}"),
        file: file.clone(),
        name: name.into(),
        ..LockedTest::default()
    };
    let (tree, tests) = (Tree::open(&copy.root), [test("test_wrong"), test("test_typo")]);
    let session =
        || Session::new(&tree, config.clone().into(), "pytest", "", &tests, copy.outside().join("cache")).unwrap();
    let run = pytest.run(&session()).unwrap();
    let outcomes: Vec<_> = run.receipts.iter().map(|receipt| receipt.outcome).collect();
    assert_eq!(outcomes, [Outcome::Failed, Outcome::Errored], "{}", run.log);
    assert!(run.receipts[0].detail.ends_with(&format!("at {file}:4")));
    let suite = pytest.run_suite(&session()).unwrap();
    assert_eq!((Vec::from_iter(suite.passed), suite.failed.len()), (vec![format!("{}::test_zero", TABLE.0)], 5));
}
