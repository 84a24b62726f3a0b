use super::*;
use crate::support::{Tool, trials};

pub fn trials() -> Vec<Trial> {
    let plain = trials![&[];
        a_change_is_shown_with_its_line_diff_and_remedy, lock_never_records_a_changed_test_again, lock_follows_a_test_that_moved,
        restore_keeps_other_edits, commands_work_from_a_subfolder_a_worktree_and_outside_git, a_path_narrows_a_command,
        a_path_that_matches_nothing_is_an_error, a_misspelt_config_key_gets_a_suggestion, config_as_windows_saves_it_is_read,
        init_remove_refuses_while_tests_are_locked_and_then_undoes_all, read_only_lasts_until_unlock, every_command_has_examples,
        colour_is_for_terminals_only, an_attributed_test_must_be_locked, hints_name_a_command_that_the_user_has,
        a_binary_inside_the_project_serves_the_commit_hook,
    ];
    plain.into_iter().chain(trials![&[Tool::Python, Tool::Node]; verbose_shows_commands_without_secrets, shims_find_a_binary_inside_the_project]).collect()
}

fn a_change_is_shown_with_its_line_diff_and_remedy() {
    let sandbox = locked();
    weaken(&sandbox);
    let said = sandbox.forge("check").exits(3).says("tests/money.rs:9").says("cargo forge restore");
    said.says("-    assert_eq!(tax(1000, rate()), 83);").says("+    assert_eq!(tax(1000, rate()), 82);");
    sandbox.forge("diff").exits(3).says("+    assert_eq!(tax(1000, rate()), 82);");
    let status = sandbox.forge("status --format json").json();
    let intact: Vec<_> =
        status["locks"].as_array().unwrap().iter().map(|lock| lock["intact"].as_bool().unwrap()).collect();
    assert_eq!(intact, [true, false]);
}

fn lock_never_records_a_changed_test_again() {
    let sandbox = locked();
    weaken(&sandbox);
    sandbox.forge("lock tests").exits(3);
    assert_eq!(sandbox.sh("git status --porcelain .forge").stdout, "");
}

fn lock_follows_a_test_that_moved() {
    let sandbox = locked();
    sandbox.sh("git mv tests/money.rs tests/tax.rs").exits(0);
    sandbox.forge("check").exits(1).says("run `cargo forge lock`");
    sandbox.forge("lock").exits(0).says("tests/tax.rs::rounds_up");
    sandbox.sh("git mv tests/tax.rs tests/vat.rs && cargo-forge lock").exits(0);
    as_in_ci(&sandbox, "check --base base").exits(0);
    sandbox.sh("git mv tests/vat.rs tests/money.rs").exits(0);
    weaken(&sandbox);
    sandbox.forge("lock").exits(3);
}

fn restore_keeps_other_edits() {
    let sandbox = locked();
    let added = "\n#[test]\nfn mine() {\n    assert_eq!(tax(1, 1), 0);\n}\n";
    sandbox.write(TESTS, TEST_TEXT.replace(", 83", ", 82").replace("825", "820") + added);
    let backup = sandbox.forge("restore --format json").exits(0).json()["backup"].as_str().unwrap().to_owned();
    assert_eq!(sandbox.read(TESTS), format!("{TEST_TEXT}{added}"));
    assert!(sandbox.read(&format!("{backup}/{TESTS}")).contains(", 82"));
    sandbox.sh("rm -r tests .forge && cargo-forge restore && git diff --exit-code").exits(0);
}

fn commands_work_from_a_subfolder_a_worktree_and_outside_git() {
    let sandbox = wired();
    sandbox.sh("cd tests && cargo forge lock money.rs::rounds_up").exits(0).says(FIRST).never_says(SECOND);
    sandbox.commit("locked");
    sandbox.sh("git worktree add -q ../linked && cp -r . ../plain && rm -rf ../plain/.git").exits(0);
    for folder in ["linked", "plain"] {
        sandbox.sh(&format!("cd ../{folder}/src && cargo forge check")).exits(0).says("1 locked test");
        sandbox.sh(&format!("cd ../{folder}/src && sed -i s/83/82/ ../{TESTS} && cargo forge check")).exits(3);
    }
    sandbox.forge("check").exits(0);
}

fn a_path_narrows_a_command() {
    let sandbox = locked();
    weaken(&sandbox);
    sandbox.forge(&format!("check {SECOND}")).exits(0);
    sandbox.forge(&format!("check {FIRST}")).exits(3);
}

fn a_path_that_matches_nothing_is_an_error() {
    let sandbox = locked();
    for command in ["lock", "check", "verify", "status", "diff", "restore"] {
        sandbox.forge(&format!("{command} tests/mony.rs")).exits(2).says("tests/mony.rs");
    }
    sandbox.forge("lock src/lib.rs").exits(2).says("matches no test");
    sandbox.forge("lock ../elsewhere").exits(2).says("outside the repository");
    Sandbox::new().forge("check").exits(2).says("cargo forge init");
}

fn a_misspelt_config_key_gets_a_suggestion() {
    let sandbox = locked();
    sandbox.write(".forge/config.toml", "[verify]\ntime-limt = 5\n");
    sandbox.forge("check").exits(2).says("time-limt").says("did you mean `time-limit`?");
}

fn config_as_windows_saves_it_is_read() {
    let sandbox = wired();
    sandbox.write("tests/naïve case.rs", TEST_TEXT);
    sandbox.write(".forge/config.toml", "\u{feff}exclude = [\r\n  \"tests/money.rs\",\r\n]\r\n");
    sandbox.forge("lock --all").exits(0).says("tests/naïve case.rs::rounds_up").never_says(FIRST);
    as_in_ci(&sandbox, "check --base HEAD").exits(0);
}

fn init_remove_refuses_while_tests_are_locked_and_then_undoes_all() {
    let sandbox = locked();
    sandbox.forge("init").exits(0).says("nothing to change");
    sandbox.forge("init --remove").exits(2).says("unlock");
    sandbox.at_terminal("unlock . --reason leaving", "").exits(0);
    sandbox.forge("init --remove").exits(0).says("delete it once this is merged");
    as_in_ci(&sandbox, "check --base base --accept-unsigned").exits(0);
    sandbox.sh("rm -r .forge && cargo-forge init && cargo-forge init --remove").exits(0);
    assert_eq!(sandbox.sh("ls -A . tests | xargs").stdout, ".: .git Cargo.toml src tests tests: money.rs\n");
    assert!(!sandbox.read("Cargo.toml").contains("forge"));
}

fn read_only_lasts_until_unlock() {
    let sandbox = wired();
    let is_read_only = || std::fs::metadata(sandbox.root.join(TESTS)).unwrap().permissions().readonly();
    sandbox.forge("lock --read-only tests").exits(0);
    assert!(is_read_only());
    sandbox.at_terminal("unlock tests --reason obsolete", "").exits(0);
    assert!(!is_read_only());
}

fn every_command_has_examples() {
    let sandbox = Sandbox::new();
    let help = sandbox.forge("--help").exits(0).stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let commands: Vec<&str> = listed.filter(|command| *command != "help").collect();
    assert!(commands.len() > 15, "{help}");
    for command in commands {
        sandbox.forge(&format!("{command} --help")).exits(0).says("Examples:");
    }
    sandbox
        .sh("cargo-forge completions bash > script && bash -n script && grep -q -e --accept-unsigned script")
        .exits(0);
}

fn colour_is_for_terminals_only() {
    let sandbox = locked();
    weaken(&sandbox);
    sandbox.forge("check").never_says("\u{1b}");
    sandbox.sh("TERM=xterm script -qec 'cargo-forge check' /dev/null").says("\u{1b}[");
    sandbox.sh("TERM=xterm NO_COLOR=1 script -qec 'cargo-forge check' /dev/null").exits(3).never_says("\u{1b}");
}

fn an_attributed_test_must_be_locked() {
    let sandbox = wired();
    sandbox.write(
        TESTS,
        format!("use forge_runtime::adversarial;\n{}", TEST_TEXT.replacen("#[test]", "#[adversarial]", 1)),
    );
    sandbox.forge("check").exits(1).says("is not locked yet");
    sandbox.forge("lock").exits(0).says(FIRST).never_says(SECOND);
    sandbox.forge("check").exits(0);
}

/// Links the binary into `folder`, and returns a `PATH` that has git and sh, but no cargo and no cargo-forge.
fn install_without_cargo(sandbox: &Sandbox, folder: &str) -> String {
    let link = |program: &str, folder: &str| format!("mkdir -p {folder} && ln -s \"$(command -v {program})\" {folder}");
    sandbox.sh(&[link("cargo-forge", folder), link("git", "../tools"), link("sh", "../tools")].join(" && ")).exits(0);
    sandbox.outside().join("tools").display().to_string()
}

fn hints_name_a_command_that_the_user_has() {
    let sandbox = locked();
    sandbox.replace(TESTS, ", 83", ", 82, \"run `cargo forge lock`\"");
    let tools = install_without_cargo(&sandbox, ".venv/bin");
    sandbox.sh("mkdir -p node_modules/.bin && cp -P .venv/bin/cargo-forge node_modules/.bin").exits(0);
    let uv = "VIRTUAL_ENV=$PWD/.venv UV_RUN_RECURSION_DEPTH=1";
    for (start, name) in [
        (format!("PATH=$PWD/.venv/bin:{tools} cargo-forge"), "cargo-forge"),
        (format!("PATH=$PWD/.venv/bin:{tools} {uv} cargo-forge"), "uv run cargo-forge"),
        (format!("PATH=$PWD/node_modules/.bin:{tools} cargo-forge"), "npx cargo-forge"),
        (format!("PATH={tools} .venv/bin/cargo-forge"), ".venv/bin/cargo-forge"),
    ] {
        for command in ["check", "check --format json", "adapter start cargo"] {
            let ran = sandbox.sh(&format!("{start} {command}")).exits(3).says(&format!("run `{name} restore`"));
            // The user's own text stays as it is.
            ran.says("run `cargo forge lock`").never_says("cargo forge approve");
        }
        sandbox
            .sh(&format!("{start} lock --help"))
            .exits(0)
            .says(&format!("  {name} lock --all"))
            .never_says("cargo forge");
        let edit = r#"{"tool_name": "Write", "tool_input": {"file_path": ".forge/locks/a.lock", "content": ""}}"#;
        sandbox
            .sh_with_input(&format!("{start} hook claude --event before"), edit)
            .exits(2)
            .says(&format!("`{name} restore`"));
    }
}

fn a_binary_inside_the_project_serves_the_commit_hook() {
    let sandbox = locked();
    let tools = install_without_cargo(&sandbox, "node_modules/.bin");
    let npx = format!("PATH=$PWD/node_modules/.bin:{tools} cargo-forge");
    sandbox.sh(&format!("{npx} install git")).exits(0).never_says("not on PATH");
    sandbox.sh(&format!("{npx} install claude")).exits(0).says("install/not-on-path");
    sandbox.sh(&format!("{npx} doctor")).says("Ready the pre-commit hook").says("claude: cargo-forge is not on PATH");
    weaken(&sandbox);
    sandbox
        .sh(&format!("PATH={tools} git commit -qam weaker"))
        .fails()
        .says("`./node_modules/.bin/cargo-forge restore`");
}

fn verbose_shows_commands_without_secrets() {
    let sandbox = Sandbox::with_files(&[("pytest.ini", "[pytest]\n"), ("test_a.py", "def test_a():\n    assert 1\n")]);
    sandbox.sh("cargo-forge init && cargo-forge lock test_a.py").exits(0);
    sandbox.commit("locked");
    let verify = "DEPLOY_TOKEN=hunter2hunter2 cargo-forge verify --cmd 'true hunter2hunter2' --format json";
    let ran = sandbox.sh(&format!("{verify} --verbose")).says("running `git ").says("true [hidden]");
    assert!(!ran.stderr.contains("hunter2") && ran.json()["command"] == "verify", "{}", ran.stderr);
    sandbox.sh(verify).never_says("running `");
}

fn shims_find_a_binary_inside_the_project() {
    let python =
        "import unittest\nclass A(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(7, 7)\n";
    let sandbox = Sandbox::with_files(&[
        (".gitignore", ".venv\n"),
        ("test_a.py", python),
        ("package.json", r#"{"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "11"}}"#),
        ("test/a.js", "it('a', () => require('assert').equal(7, 7));\n"),
    ]);
    sandbox.sh("python3 -m venv --without-pip .venv && cargo-forge init && cargo-forge lock --all").exits(0);
    sandbox.commit("locked");
    let tools = install_without_cargo(&sandbox, ".venv/bin");
    sandbox.sh("mkdir -p node_modules/.bin && cp -P .venv/bin/cargo-forge node_modules/.bin").exits(0);
    sandbox.sh(&format!("ln -s \"$(command -v node)\" \"$(command -v mocha)\" {tools}")).exits(0);
    for (file, runner) in [("test_a.py", ".venv/bin/python -m unittest"), ("test/a.js", "mocha")] {
        sandbox.sh(&format!("PATH={tools} {runner}")).exits(0).never_says("not on PATH");
        sandbox.replace(file, "7, 7", "8, 8");
        sandbox.sh(&format!("PATH={tools} {runner}")).exits(3).says("bin/cargo-forge restore`");
    }
}
