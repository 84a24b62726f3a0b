//! `init` and its undoing, files as people save them, and finding projects and runners.

use super::{QUICK, locked};
use crate::support::{Sandbox, Tool, trials};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python];
        init_keeps_a_conftest_byte_for_byte,
        init_removes_only_the_conftest_that_it_made,
        a_loader_with_a_comment_beyond_ascii_is_removed,
        a_taken_hook_is_left_alone,
        encodings_and_names_beyond_ascii,
        every_settings_file_is_read,
        each_project_of_a_monorepo_is_guarded,
        the_projects_own_environment_comes_first,
        a_missing_runner_has_a_remedy,
        without_the_binary_only_ci_fails,
        lock_tells_what_it_cannot_see,
    ]
}

const PASSING: (&str, &str) = ("tests/test_a.py", "def test_a():\n    assert 1 + 1 == 2\n");

fn init_keeps_a_conftest_byte_for_byte() {
    let original = b"# coding: latin-1\r\nCAF\xc9 = '\xe9'\r\n";
    let sandbox = Sandbox::with_files(&[QUICK, PASSING]);
    sandbox.write("conftest.py", original);
    let bytes = || std::fs::read(sandbox.root.join("conftest.py")).unwrap();
    sandbox.forge("init").exits(0);
    let wired = bytes();
    assert!(wired.starts_with(original) && wired.ends_with(b"here)\r\n"));
    sandbox.sh("cargo-forge init && pytest").exits(0);
    assert_eq!(bytes(), wired);
    sandbox.forge("init --remove").exits(0);
    assert_eq!(bytes(), original);
}

fn init_removes_only_the_conftest_that_it_made() {
    Sandbox::with_files(&[PASSING])
        .sh("cargo-forge init && cargo-forge init --remove && ! test -e conftest.py")
        .exits(0);
    let sandbox = Sandbox::with_files(&[PASSING, ("conftest.py", "")]);
    sandbox.sh("cargo-forge init && cargo-forge init --remove").exits(0);
    assert_eq!(sandbox.read("conftest.py"), "");
}

fn a_loader_with_a_comment_beyond_ascii_is_removed() {
    let sandbox = Sandbox::with_files(&[PASSING, ("conftest.py", "KEPT = 1\n")]);
    sandbox.forge("init").exits(0);
    sandbox.replace("conftest.py", "here)\n", "here)  # scellé\n");
    sandbox.forge("init --remove").exits(0);
    assert_eq!(sandbox.read("conftest.py"), "KEPT = 1\n");
}

fn a_taken_hook_is_left_alone() {
    let sandbox = locked(&[QUICK, PASSING, ("conftest.py", "def pytest_addhooks():\n    print('mine')\n")]);
    sandbox.sh("pytest -s").exits(0).says("mine");
    sandbox.replace(PASSING.0, "1 + 1", "2");
    sandbox.sh("pytest").exits(3);
}

fn encodings_and_names_beyond_ascii() {
    let marked = "\u{feff}class TestGröße:\r\n    def test_µ_日本(self):\r\n        assert len('''a\r\nb''') == 3\r\n";
    let sandbox = Sandbox::with_files(&[QUICK, ("tests/mes tests/test_é.py", marked)]);
    sandbox
        .write("tests/test_old.py", b"# -*- coding: latin-1 -*-\ndef test_caf\xe9():\n    assert ord('\xe9') == 233\n");
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0).says("test_café").never_says("warning");
    sandbox.sh("pytest && cargo-forge verify").exits(0).says("2 passed");
    sandbox.write("tests/test_old.py", "def test_café():\n    assert ord('é') == 233\n");
    sandbox.forge("check").exits(0);
    sandbox.replace("tests/test_old.py", "'é'", "'è'");
    sandbox.forge("check").exits(3);
}

fn every_settings_file_is_read() {
    let (ini, toml) = (
        "python_files = check_*.py\naddopts =\n  -m 'not slow'\n",
        "python_files = ['check_*.py']\naddopts = ['-m', 'not slow']\n",
    );
    for (file, header) in [
        ("pytest.ini", "pytest"),
        (".pytest.ini", "pytest"),
        ("tox.ini", "pytest"),
        ("setup.cfg", "tool:pytest"),
        ("pytest.toml", "pytest"),
        (".pytest.toml", "pytest"),
        ("pyproject.toml", "tool.pytest"),
        ("pyproject.toml", "tool.pytest.ini_options"),
    ] {
        let text = format!("[{header}]\n{}", if file.ends_with("toml") { toml } else { ini });
        let sandbox = Sandbox::with_files(&[(file, &text), ("check_a.py", PASSING.1)]);
        // No runner is needed to lock.
        sandbox
            .sh("PATH=$(dirname $(command -v cargo-forge)); cargo-forge init && cargo-forge lock check_a.py")
            .exits(0);
        sandbox.replace(file, "not slow", "slow");
        sandbox.forge("check").exits(3).says("addopts -m");
    }
}

fn each_project_of_a_monorepo_is_guarded() {
    let sandbox = locked(&[
        ("api/pytest.ini", QUICK.1),
        ("api/tests/test_api.py", PASSING.1),
        ("libs/core/pyproject.toml", "[project]\nname = 'core'\n"),
        ("libs/core/tests/test_core.py", PASSING.1),
    ]);
    sandbox.forge("verify").exits(0).says("2 passed");
    sandbox.sh("pytest").exits(0);
    sandbox.replace("libs/core/tests/test_core.py", "1 + 1", "2");
    sandbox.sh("cd api && pytest").exits(0);
    sandbox.sh("pytest").fails().says("test_core.py");
}

fn the_projects_own_environment_comes_first() {
    let sandbox = locked(&[QUICK, ("test_a.py", "import os\n\ndef test_a():\n    assert os.environ['OWN']\n")]);
    let install = |dir: &str| {
        format!(
            "mkdir -p {dir}/bin; echo '*' > {dir}/.gitignore; printf '#!/bin/sh\\nOWN=1 exec %s \"$@\"\\n' $(command -v pytest) > {dir}/bin/pytest; chmod +x {dir}/bin/pytest"
        )
    };
    sandbox.forge("verify").exits(1);
    sandbox.sh(&format!("{}; cargo-forge verify", install(".venv"))).exits(0);
    // A stand-in for poetry names an environment outside the project.
    sandbox.write("poetry.lock", "");
    sandbox.write("../bin/poetry", "#!/bin/sh\necho \"$HOME/env\"\n");
    sandbox
        .sh(&format!(
            "rm -r .venv; chmod +x ../bin/poetry; {}; PATH=$HOME/../bin:$PATH cargo-forge verify",
            install("$HOME/env")
        ))
        .exits(0);
}

fn a_missing_runner_has_a_remedy() {
    let sandbox = locked(&[QUICK, PASSING, ("uv.lock", "")]);
    sandbox.sh("PATH=$(dirname $(command -v cargo-forge)) cargo-forge verify").exits(2).says("uv sync");
}

fn without_the_binary_only_ci_fails() {
    let sandbox = locked(&[QUICK, PASSING]);
    let alone = "PATH=$(dirname $(command -v pytest)) pytest";
    assert_eq!(sandbox.sh(alone).exits(0).output().matches("were not checked").count(), 1);
    sandbox.sh(&format!("CI=1 {alone}")).exits(2).says("were not checked");
}

fn lock_tells_what_it_cannot_see() {
    let made = "def test_a():\n    pass\n\nfor name in 'bc':\n    globals()[f'test_{name}'] = lambda: None\n";
    let sandbox = Sandbox::with_files(&[QUICK, ("test_made.py", made)]);
    let report = sandbox.sh("cargo-forge init >/dev/null && cargo-forge lock --all --format json").exits(0).json();
    assert_eq!(report["uncovered"], serde_json::json!(["test_made.py::test_b", "test_made.py::test_c"]));
}
