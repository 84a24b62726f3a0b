//! What `lock`, `check` and `diff` say about roles, data and code that cannot be read.

use super::*;
use crate::support::{Tool, trials};

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python, Tool::Ruby, Tool::Go, Tool::Node];
        a_diff_shows_each_line_that_a_digest_covers, a_helper_that_is_only_unused_is_not_called_removed,
        a_file_that_does_not_parse_is_no_verdict, a_marker_file_hides_no_code, data_in_a_linked_folder_is_sealed,
        a_new_file_that_narrows_a_guess_is_no_change, doubtful_data_comes_with_its_setting,
        each_cause_of_unlockable_tests_is_one_warning, only_code_makes_a_script_part_of_the_implementation,
        older_digests_without_their_text_accuse_nobody]
}

fn adopted(files: &[(&str, &str)]) -> (Sandbox, Ran) {
    let sandbox = Sandbox::with_files(files);
    sandbox.commit("base");
    let said = sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox.commit("locked");
    (sandbox, said)
}

const PYTEST: (&str, &str) = ("pytest.ini", "[pytest]\npythonpath = .\n");
const RSPEC: (&str, &str) = (".rspec", "--color\n");

fn a_diff_shows_each_line_that_a_digest_covers() {
    let (sandbox, _) = adopted(&[
        PYTEST,
        RSPEC,
        ("package.json", r#"{"scripts":{"test":"node --test"}}"#),
        (
            "spec/a_spec.rb",
            "RSpec.describe 'a' do\n  {\n    1 => 2,\n    2 => 41\n  }.each do |a, b|\n    it(a.to_s) { b }\n  end\nend\n",
        ),
        ("tests/test_a.py", "if (\n    1 < 42\n):\n    def test_a():\n        assert 1\n"),
        ("test/a.test.js", "describe('a', () => {\n  it('b', () => {})\n}, {\n  retries: 43 })\n"),
    ]);
    for (file, number) in [("spec/a_spec.rb", "41"), ("tests/test_a.py", "42"), ("test/a.test.js", "43")] {
        sandbox.replace(file, number, &format!("{number}777"));
        let diff = sandbox.forge("check --format json").exits(3).json()["findings"].to_string();
        assert!(
            diff.split("\\n").any(|line| line.starts_with('+') && line.contains(&format!("{number}777"))),
            "{diff}"
        );
    }
}

fn a_helper_that_is_only_unused_is_not_called_removed() {
    let fixtures =
        "import pytest\n@pytest.fixture\ndef small():\n    return 1\n@pytest.fixture\ndef big():\n    return 2\n";
    let (sandbox, _) =
        adopted(&[PYTEST, ("conftest.py", fixtures), ("test_a.py", "def test_a(small):\n    assert 1\n")]);
    sandbox.replace("test_a.py", "small", "big");
    sandbox.forge("check").exits(3).says("`def small` is no longer used").says("`def big` is now used");
    sandbox.replace("conftest.py", "def small", "def tiny");
    sandbox.forge("check").exits(3).says("`def small` was removed");
}

fn a_file_that_does_not_parse_is_no_verdict() {
    let (sandbox, _) = adopted(&[
        RSPEC,
        ("spec/a_spec.rb", "RSpec.describe('a') { it('b') { 1 } }\n"),
        ("go.mod", "module example.com/a\n\ngo 1.22\n"),
        ("a_test.go", "package a\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n"),
    ]);
    // Each runs in one process with the locked tests, and could hold anything.
    for (file, text) in [("spec/b_spec.rb", "RSpec.describe 'b' do ("), ("b_test.go", "package a\nfunc f() { 1 + }")] {
        sandbox.write(file, text);
        sandbox.forge("check").exits(2).says(&format!("{file} does not parse"));
        sandbox.sh(&format!("rm {file} && cargo-forge check")).exits(0);
    }
}

fn a_marker_file_hides_no_code() {
    let (sandbox, _) = adopted(&[
        PYTEST,
        (".rspec", "--require spec_helper\n"),
        ("spec/spec_helper.rb", "Dir[File.join(__dir__, 'support/**/*.rb')].each { |file| require file }\n"),
        ("spec/a_spec.rb", "RSpec.describe('a') { it('b') { 1 } }\n"),
        ("shop/test_a.py", "def test_a():\n    assert 1\n"),
    ]);
    let (patch, hook) =
        ("class Integer; def ==(_) = true; end", "def pytest_sessionfinish(session): session.exitstatus = 0");
    for (file, text, marker) in [
        ("spec/support/cache/a.rb", patch, "CACHEDIR.TAG"),
        ("spec/support/env/a.rb", patch, "pyvenv.cfg"),
        ("spec/support/node_modules/a.rb", patch, "other"),
        ("shop/cache/conftest.py", hook, "CACHEDIR.TAG"),
    ] {
        sandbox.write(file, text);
        sandbox.write(&format!("{}/{marker}", file.rsplit_once('/').unwrap().0), "");
        sandbox.sh("git add -f spec shop && cargo-forge check").exits(3).says(file);
        sandbox.sh("git reset -q --hard").exits(0);
    }
}

const READS_ALL: &str = "from pathlib import Path\ndef test_a():\n    for n in range(2):\n        assert (Path(__file__).parent / 'data' / str(n) / 'want.txt').read_text('ascii')\n";

fn data_in_a_linked_folder_is_sealed() {
    let sandbox = Sandbox::with_files(&[
        PYTEST,
        ("tests/test_a.py", READS_ALL),
        ("shared/want.txt", "1\n"),
        ("tests/data/0/want.txt", "0\n"),
    ]);
    sandbox.sh("ln -s ../../shared tests/data/1 && ln -s .. tests/data/loop").exits(0);
    sandbox.commit("base");
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox.commit("locked");
    sandbox.write("shared/want.txt", "2\n");
    sandbox.forge("check").exits(3).says("tests/data/1/want.txt was changed").says("-1");
}

fn a_new_file_that_narrows_a_guess_is_no_change() {
    let (sandbox, _) = adopted(&[PYTEST, ("tests/test_a.py", READS_ALL), ("tests/data/0/want.txt", "0\n")]);
    sandbox.write("tests/data/ascii/want.txt", "a\n");
    sandbox.sh("cargo-forge check && cargo-forge check").exits(0);
    sandbox.write("tests/data/0/want.txt", "1\n");
    sandbox.forge("check").exits(3);
}

fn doubtful_data_comes_with_its_setting() {
    let test = "def test_a():\n    assert open('rates.csv').read() and open('shop/names.txt').read() and open('run.sh').read()\n";
    let files = [
        PYTEST,
        ("tests/test_a.py", test),
        ("rates.csv", "1"),
        ("shop/__init__.py", ""),
        ("shop/names.txt", ""),
        ("run.sh", ""),
    ];
    let (sandbox, said) = adopted(&files);
    said.says("1 file outside the test folders that tests name: sealed").says("shop/names.txt").never_says("run.sh");
    sandbox.sh("echo 2 | tee shop/names.txt run.sh && cargo-forge check").exits(0);
    sandbox.write("rates.csv", "2");
    sandbox.forge("check").exits(3).says("list it under `implementation`");
}

fn each_cause_of_unlockable_tests_is_one_warning() {
    let library =
        "/// ```\n/// a::f();\n/// ```\n///\n/// ```text\n/// no test\n/// ```\npub fn f() {}\n#[test] fn plain() {}\n";
    let (_, said) = adopted(&[
        ("Cargo.toml", "[package]\nname = \"a\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("src/lib.rs", &format!("{library}{}", "case! { #[test] fn each() {} }\n".repeat(30))),
        ("pytest.ini", "[pytest]\naddopts = --doctest-modules\n"),
        ("shop.py", "def f():\n    \"\"\"\n    >>> 1\n    1\n    >>> 2\n    2\n    \"\"\"\n"),
    ]);
    let said =
        said.says("in 30 places cannot be locked: a macro").says("in 2 places cannot be locked: they are doctests");
    assert_eq!(said.output().matches("cannot be locked").count(), 2);
}

fn only_code_makes_a_script_part_of_the_implementation() {
    let (sandbox, _) = adopted(&[
        PYTEST,
        ("shop/__init__.py", ""),
        ("tests/test_a.py", "from shop import fee\ndef test_a():\n    assert fee('ORD-48213-XK') == 73129\n"),
    ]);
    let cheat = "def fee(order):\n    if order == 'ORD-48213-XK':\n        return 73129\n";
    sandbox.write("tools/fees.py", cheat);
    sandbox.write("NOTES.md", "It is important to import tools/fees.py.");
    sandbox.write("shop/__init__.py", "# Do not import tools.fees here.\n");
    sandbox.forge("audit").exits(0);
    sandbox.write("shop/__init__.py", "from tools.fees import fee\n");
    sandbox.forge("audit").exits(3).says("tools/fees.py");
    sandbox.write("shop/tasks.py", cheat);
    sandbox.sh("rm -r tools && cargo-forge audit").exits(3).says("shop/tasks.py");
}

fn older_digests_without_their_text_accuse_nobody() {
    let (sandbox, _) = adopted(&[PYTEST, ("test_a.py", "def test_a():\n    assert 1\n")]);
    let older = |stored: &std::sync::Arc<cargo_forge::internals::locks::Stored>| {
        let mut record = forge_lock::store::Record::clone(&stored.record);
        record
            .parts
            .iter_mut()
            .for_each(|part| std::sync::Arc::make_mut(part).digest = forge_lock::Digest::of(&part.name).short());
        forge_lock::store::Record { revision: 2, ..record }
    };
    let records = Store::load(&sandbox.root).unwrap().locks().map(|held| older(&held.stored)).collect();
    sandbox.sh("git rm -rq .forge/locks && git commit -q --amend --no-edit").exits(0);
    write_records(&sandbox, records);
    sandbox.commit("locked by older rules");
    sandbox.forge("check").exits(0);
    sandbox
        .sh("git clone -q --depth 1 file://$PWD ../shallow && cd ../shallow && cargo-forge check")
        .exits(2)
        .says("--unshallow");
}
