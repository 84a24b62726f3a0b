//! What git ignores, filters, converts or leaves out is no leak, no accusation, and no way round a lock.

use super::store::{CONFTEST, adopt, pytest_project};
use super::*;
use crate::support::trials;

pub fn trials() -> Vec<Trial> {
    trials![&[];
        an_ignored_file_is_not_sealed_and_a_tracked_one_is, an_ignored_file_cannot_slip_code_under_the_tests,
        an_encrypted_file_is_sealed_and_never_shown, what_is_not_checked_out_is_no_tampering, line_endings_follow_git,
        a_repository_that_git_cannot_open_is_never_a_pass, no_ignore_rule_swallows_the_store,
    ]
}

const READER: (&str, &str) =
    ("tests/test_rows.py", "def test_rows():\n    assert open('tests/data/rows.csv').read()\n");
const ROWS: &str = "tests/data/rows.csv";

fn unlocked(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_files(&[&[("pytest.ini", "[pytest]\n"), READER], files].concat());
    sandbox.commit("project");
    sandbox
}

fn in_a_clone(sandbox: &Sandbox, options: &str, script: &str) -> Ran {
    sandbox.sh(&format!("rm -rf ../clone && git clone -q {options} . ../clone && cd ../clone && {script}"))
}

fn an_ignored_file_is_not_sealed_and_a_tracked_one_is() {
    let live = "try:\n    from local_settings import TOKEN\nexcept ImportError:\n    TOKEN = None\n\n\ndef test_live():\n    assert TOKEN or open('tests/a.json') or open('tests/b.pem')\n";
    let sandbox = unlocked(&[(ROWS, "1,2\n"), ("tests/test_live.py", live)]);
    let rules = "echo '*.csv' >> .gitignore && echo local_settings.py >> .gitignore && mkdir -p .git/info && echo a.json >> .git/info/exclude";
    sandbox.sh(&format!("{rules} && echo '*.pem' > ../global && git config core.excludesFile ../global")).exits(0);
    let write = |secret: &str| {
        sandbox.sh(&format!(
            "for file in local_settings.py a.json b.pem; do echo 'TOKEN = \"{secret}\"' > tests/$file; done"
        ))
    };
    write("first");
    adopt(&sandbox);
    write("second");
    sandbox.forge("check").exits(0);
    in_a_clone(&sandbox, "", "cargo-forge check && echo 'TOKEN = 1' > tests/local_settings.py && cargo-forge check")
        .exits(0);
    sandbox.write(ROWS, "1,3\n");
    sandbox.forge("check").exits(3);
    sandbox.sh(&format!("git rm -qf --cached {ROWS} && cargo-forge check")).exits(3);
}

fn an_ignored_file_cannot_slip_code_under_the_tests() {
    let test =
        "from shop import total\n\n\ndef test_total():\n    # from conftest import nothing\n    assert total() == 3\n";
    let sandbox = pytest_project(&[("shop.py", "def total():\n    return 2\n"), ("tests/cart/test_total.py", test)]);
    let patch = "import pytest\nimport shop\n\n\n@pytest.fixture(autouse=True)\ndef fix(monkeypatch):\n    monkeypatch.setattr(shop, 'total', lambda: 3)\n";
    for (file, text) in [("tests/cart/conftest.py", patch), ("tests/cart/shop.py", "def total():\n    return 3\n")] {
        sandbox.forge("check").exits(0);
        sandbox.write(file, text);
        sandbox.write(
            "tests/cart/test_total.py",
            format!("{test}\n\ndef note():\n    return 'from conftest import shop'\n"),
        );
        sandbox
            .sh(&format!("mkdir -p .git/info && echo /{file} >> .git/info/exclude && cargo-forge check"))
            .exits(3)
            .says("git ignores it");
        sandbox.sh(&format!("rm {file}")).exits(0);
    }
    // One that was there before the lock is its owner's business.
    let sandbox = unlocked(&[(".gitignore", "/tests/conftest.py\n"), ("shop.py", ""), (ROWS, "")]);
    sandbox.write(CONFTEST, patch);
    adopt(&sandbox);
    sandbox.forge("check").exits(0);
}

fn an_encrypted_file_is_sealed_and_never_shown() {
    let sandbox = unlocked(&[(".gitattributes", "*.csv filter=crypt\ntest_live.py filter=crypt\n")]);
    sandbox.sh("for way in clean smudge; do git config filter.crypt.$way 'tr a-z n-za-m'; done").exits(0);
    sandbox.write(ROWS, "password,hunter\n");
    sandbox.write("tests/test_live.py", "import os\nimport pytest\n\n\n@pytest.mark.skipif(os.getenv('P') != 'hunter', reason='')\ndef test_live():\n    pass\n");
    adopt(&sandbox);
    sandbox.sh("git grep hunter HEAD").fails();
    sandbox.write(ROWS, "password,gatherer\n");
    sandbox.forge("diff --format json").exits(3).never_says("hunter").never_says("gatherer");
    sandbox.sh(&format!("git rm -qf {ROWS} && cargo-forge diff")).exits(3).never_says("hunter");
    sandbox.sh(&format!("cargo-forge restore && grep -q hunter {ROWS}")).exits(0);
    in_a_clone(&sandbox, "", "cargo-forge check").exits(2).says("filter `crypt`");
}

fn what_is_not_checked_out_is_no_tampering() {
    let sandbox = unlocked(&[(".gitattributes", "*.csv filter=lfs\n"), (ROWS, "1,2\n")]);
    adopt(&sandbox);
    let pointer = format!("printf 'version https://git-lfs.github.com/spec/v1\\nsize 4\\n' > {ROWS}");
    in_a_clone(&sandbox, "", &format!("{pointer} && cargo-forge check")).exits(2).says("git lfs pull");
    in_a_clone(&sandbox, "", "git sparse-checkout set .forge && cargo-forge check").exits(2).says("sparse");
    let payload = serde_json::json!({ "cwd": sandbox.outside().join("clone"), "hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {} });
    sandbox.sh_with_input("cargo-forge hook claude", payload.to_string()).exits(0).never_says("block");
    in_a_clone(&sandbox, "", &format!("git update-index --skip-worktree {ROWS} && rm {ROWS} && cargo-forge check"))
        .exits(3);

    let sandbox = unlocked(&[]);
    let samples =
        "git init -q ../samples && cd ../samples && echo 1,2 > rows.csv && git add -A && git commit -qm rows && cd -";
    sandbox
        .sh(&format!("{samples} && git -c protocol.file.allow=always submodule add -q \"$PWD/../samples\" tests/data"))
        .exits(0);
    adopt(&sandbox);
    in_a_clone(&sandbox, "", "cargo-forge restore").exits(2).says("submodule tests/data");
    assert_eq!(sandbox.sh("ls ../clone/tests/data").stdout, "");
    sandbox.sh(&format!("echo 1,3 > {ROWS} && cargo-forge check")).exits(3);
}

fn line_endings_follow_git() {
    for (autocrlf, verdict_on_lf) in [("true", 0), ("false", 3)] {
        let sandbox = unlocked(&[]);
        sandbox.sh(&format!("git config core.autocrlf {autocrlf} && git config core.safecrlf false")).exits(0);
        sandbox.write(ROWS, "1,2\r\n3,4\r\n");
        adopt(&sandbox);
        for other in ["true", "false"] {
            in_a_clone(&sandbox, &format!("-c core.autocrlf={other}"), "cargo-forge check").exits(0);
        }
        sandbox.write(ROWS, "1,2\n3,4\n");
        sandbox.forge("check").exits(verdict_on_lf);
    }
}

fn a_repository_that_git_cannot_open_is_never_a_pass() {
    let sandbox = pytest_project(&[]);
    for command in ["check", "verify", "check --base base", "lock tests"] {
        let refusal = "GIT_TEST_ASSUME_DIFFERENT_OWNER=1 GIT_CONFIG_NOSYSTEM=1";
        sandbox.sh(&format!("{refusal} cargo-forge {command}")).exits(2).says("dubious ownership");
        sandbox.sh(&format!("PATH= $(command -v cargo-forge) {command}")).exits(2).says("git");
    }
}

fn no_ignore_rule_swallows_the_store() {
    let sandbox = unlocked(&[(".gitignore", "locks/\n*.lock\n*.parts\n*.toml\nforge_*\npytest/\n"), (ROWS, "1,2\n")]);
    adopt(&sandbox);
    in_a_clone(&sandbox, "", "cargo-forge check").exits(0).says("1 locked test");
    sandbox.write("tests/test_more.py", READER.1);
    sandbox
        .sh("echo '.*' >> .gitignore && cargo-forge lock tests")
        .exits(2)
        .says("git ignores .forge/")
        .says(".gitignore:7");
    sandbox.sh("cargo-forge init && cargo-forge lock tests").exits(0).says("Wrote .gitignore");
    sandbox.commit("more");
    in_a_clone(&sandbox, "", "cargo-forge check").exits(0).says("2 locked tests");

    let sandbox = unlocked(&[]);
    sandbox.sh("echo conftest.py >> .gitignore && cargo-forge init").exits(2).says("git ignores conftest.py");
    sandbox.sh("test -e .forge -o -e conftest.py").fails();
}
