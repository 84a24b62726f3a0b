//! What the store holds and what it costs, on a pytest project that is never run.

use super::*;
use crate::support::{Tool, trials};

pub fn trials() -> Vec<Trial> {
    let plain = trials![&[];
        a_shared_part_has_one_entry_and_its_approval_is_small, an_approved_change_cannot_be_undone_or_stretched,
        one_edit_in_many_tests_is_one_question, a_part_that_one_test_gives_up_stays_sealed_for_the_others,
        a_test_can_be_locked_at_a_version_that_an_approval_once_left, the_cache_refreshes_itself_and_a_base_does_without_it,
        restore_finds_text_in_history_and_keeps_modes_and_new_tests, a_missing_file_of_parts_is_named_and_restored,
        tests_without_a_lock_are_counted_and_can_be_required, no_report_repeats_a_key, a_sandbox_keeps_its_state_in_the_project,
        a_remembered_pass_hides_no_change, tests_that_share_data_are_each_held_to_it, unused_local_state_is_pruned,
    ];
    plain.into_iter().chain(trials![&[Tool::Ssh]; a_reviewer_sees_each_approved_change]).collect()
}

pub const CONFTEST: &str = "tests/conftest.py";
const FIXTURE: &str = "import pytest\n\n\n@pytest.fixture\ndef rate():\n    return 5\n";

pub fn test_text(name: &str) -> String {
    format!("def test_{name}(rate):\n    assert rate > 0\n")
}

/// Locked and committed, with the tag `base`.
pub fn pytest_project(more: &[(&str, &str)]) -> Sandbox {
    let (one, two) = (test_text("one"), test_text("two"));
    let files =
        [("pytest.ini", "[pytest]\n"), (CONFTEST, FIXTURE), ("tests/test_one.py", &one), ("tests/test_two.py", &two)];
    let sandbox = Sandbox::with_files(&[&files, more].concat());
    sandbox.commit("project");
    adopt(&sandbox);
    sandbox
}

pub fn adopt(sandbox: &Sandbox) {
    sandbox.sh("cargo-forge init && PATH=$(dirname $(command -v git)) $(command -v cargo-forge) lock tests").exits(0);
    sandbox.commit("locked");
    sandbox.sh("git tag -f base").exits(0);
}

pub fn approve(sandbox: &Sandbox) {
    sandbox.at_terminal("approve --yes", "").exits(0);
}

fn a_shared_part_has_one_entry_and_its_approval_is_small() {
    let reader = "from pathlib import Path\n\n\ndef load(name):\n    return (Path(__file__).parent / 'data' / name).read_text()\n\n\n";
    let tests: String =
        (0..20).map(|n| format!("def test_{n}(rate):\n    assert load('{n}.txt') and rate\n\n\n")).collect();
    let mut files: Vec<_> = (0..30).map(|n| (format!("tests/data/{n}.txt"), "some data".to_owned())).collect();
    files.extend((0..10).map(|n| (format!("tests/test_{n}.py"), format!("{reader}{tests}"))));
    let sandbox = pytest_project(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    let store = sandbox.sh("cat .forge/locks/*").stdout;
    assert_eq!([store.matches("data/7.txt").count(), store.matches("def rate").count()], [1, 1]);
    assert!(store.len() < 202 * 100, "{} bytes", store.len());
    sandbox.sh("grep -r 'some data' .forge").fails();

    sandbox.write(CONFTEST, FIXTURE.replace("import pytest", "import os\nimport pytest").replace('5', "os.getpid()"));
    approve(&sandbox);
    assert_eq!(sandbox.sh("git status --porcelain -uall .forge").stdout.lines().count(), 1);
    assert!(sandbox.sh("cat .forge/decisions/*").stdout.lines().count() < 12);
    sandbox.commit("approved");
    sandbox
        .sh("echo '# A remark.' >> tests/test_1.py && cargo-forge lock tests && git diff --exit-code .forge")
        .exits(0);
    assert_eq!(sandbox.sh("git status --porcelain .forge").stdout, "");
}

fn an_approved_change_cannot_be_undone_or_stretched() {
    let sandbox = pytest_project(&[]);
    let approved = format!("{FIXTURE}\n\n@pytest.fixture(autouse=True)\ndef clock():\n    return helper()\n\n\ndef helper():\n    return 1\n").replace('5', "6");
    sandbox.write(CONFTEST, &approved);
    approve(&sandbox);
    for edit in [approved.replace('6', "5"), FIXTURE.replace('5', "6"), approved.replace("return 1", "return 2")] {
        sandbox.write(CONFTEST, edit);
        sandbox.forge("check").exits(3);
        sandbox.forge("restore").exits(0);
    }
    sandbox.write(CONFTEST, FIXTURE);
    approve(&sandbox);
    sandbox.write(CONFTEST, &approved);
    sandbox.forge("check").exits(3).says("`def clock` was added");
}

fn one_edit_in_many_tests_is_one_question() {
    let sandbox = pytest_project(&[("tests/test_three.py", &test_text("three"))]);
    sandbox.sh("sed -i 's/    assert/    print(rate)\\n&/' tests/test_*.py").exits(0);
    let review =
        sandbox.at_terminal("approve", "y\n").exits(0).says("made in 2 other places").says("accepted 3 changes");
    assert_eq!(review.stdout.matches("Accept this?").count(), 1);
    sandbox.sh("for n in one two three; do sed -i \"s/print(rate)/print('$n')/\" tests/test_$n.py; done").exits(0);
    assert_eq!(
        sandbox
            .at_terminal("approve", "n\na\n")
            .exits(3)
            .says("accepted 2 changes")
            .stdout
            .matches("Accept this?")
            .count(),
        2
    );
}

fn a_part_that_one_test_gives_up_stays_sealed_for_the_others() {
    let reader = |name: &str| {
        format!(
            "import os\n\n\ndef test_{name}():\n    assert not os.path.exists('tests/rows.csv') or open('tests/rows.csv').read()\n"
        )
    };
    let sandbox = pytest_project(&[
        ("tests/rows.csv", "1,2\n"),
        ("tests/test_a.py", &reader("a")),
        ("tests/test_b.py", &reader("b")),
    ]);
    sandbox.write("tests/test_a.py", "def test_a():\n    assert sum([1, 2]) == 3\n");
    approve(&sandbox);
    sandbox.sh("rm tests/rows.csv && cargo-forge check").exits(3).says("test_b").never_says("test_a");
}

fn a_test_can_be_locked_at_a_version_that_an_approval_once_left() {
    let sandbox = pytest_project(&[]);
    sandbox.replace(CONFTEST, "5", "6");
    approve(&sandbox);
    sandbox.at_terminal("unlock tests --reason anew", "").exits(0);
    sandbox.replace(CONFTEST, "6", "5");
    sandbox.sh("cargo-forge lock tests && cargo-forge check").exits(0);
    sandbox.replace(CONFTEST, "5", "6");
    sandbox.forge("check").exits(3);
    approve(&sandbox);
}

fn the_cache_refreshes_itself_and_a_base_does_without_it() {
    let sandbox = pytest_project(&[]);
    let note =
        |file: &str| sandbox.sh(&format!("grep -q $(sha256sum < {file} | cut -c-64) \"$XDG_STATE_HOME\"/*/*/*/inputs"));
    sandbox.sh("echo '# A remark.' >> tests/test_one.py && cargo-forge check").exits(0);
    note("tests/test_one.py").exits(0);
    // An edit that keeps the size and the time of the file.
    let edit =
        "cp -p tests/test_one.py ../old && sed -i 's/> 0/> 1/' tests/test_one.py && touch -r ../old tests/test_one.py";
    sandbox.sh(&format!("{edit} && cargo-forge check")).exits(3);
    let forge = "sed -i \"s/$(sha256sum < ../old | cut -c-64)/$(sha256sum < tests/test_one.py | cut -c-64)/\" \"$XDG_STATE_HOME\"/*/*/*/inputs";
    sandbox.sh(&format!("{forge} && cargo-forge check --base base")).exits(3);
    sandbox
        .sh("for cache in \"$XDG_STATE_HOME\"/*/*/*/inputs; do echo junk > $cache; done; cargo-forge check")
        .exits(3);
}

fn a_remembered_pass_hides_no_change() {
    let sandbox = pytest_project(&[]);
    let hook =
        r#"printf '{"hook_event_name":"PostToolUse","tool_name":"Bash","cwd":"%s"}' "$PWD" | cargo-forge hook claude"#;
    let unmarked =
        "mkdir src && touch src/lib.rs && printf '[package]\\nname = \"a\"\\nversion = \"0.1.0\"\\n' > Cargo.toml";
    let marked = format!("{unmarked} && printf '#[adversarial]\\nfn new() {{}}\\n' > src/lib.rs");
    for (change, exit) in [
        ("cp -p tests/conftest.py ../old && sed -i s/5/6/ tests/conftest.py && touch -r ../old tests/conftest.py", 3),
        ("printf 'import pytest\\npytest.skip(allow_module_level=True)\\n' > conftest.py", 3),
        ("rm .forge/locks/tests-test_one*", 3),
        ("sed -i 's/^revision.*/revision\\t1/' .forge/locks/tests-test_one*", 3),
        ("mv .forge/locks .forge/other && ln -s other .forge/locks", 3),
        ("mkdir -p .forge/decisions && echo junk > .forge/decisions/a.txt", 2),
        ("echo '[' >> .forge/config.toml", 2),
        (&marked, 1),
    ] {
        sandbox.sh("rm -f \"$XDG_STATE_HOME\"/*/*/*/last-pass && cargo-forge check").exits(0);
        sandbox.sh("grep -q marks \"$XDG_STATE_HOME\"/*/*/*/last-pass").exits(0);
        sandbox.forge("check").exits(0).says("seals intact on 2 locked tests");
        sandbox.sh(change).exits(0);
        assert_eq!(sandbox.sh(hook).stdout.contains("do not hold"), exit > 1, "{change}");
        sandbox.forge("check").exits(exit);
        sandbox.sh("git clean -qfd && git reset -q --hard").exits(0);
    }
    // An agent in a sandbox can write only to the project.
    let forge = r#"cargo-forge check && old=$(sha256sum < tests/test_one.py | cut -c-64) && mkdir .forge/local
        sed -i 's/> 0/> 1/' tests/test_one.py && new=$(sha256sum < tests/test_one.py | cut -c-64)
        for name in inputs last-pass; do sed s/$old/$new/ "$XDG_STATE_HOME"/*/*/*/$name > .forge/local/$name; done
        grep -l $new .forge/local/*"#;
    sandbox.sh(forge).exits(0).says("inputs").says("last-pass");
    sandbox.forge("check").exits(3);
}

fn tests_that_share_data_are_each_held_to_it() {
    let text = "from pathlib import Path\n\nDATA = Path(__file__).parent / 'data'\n\n\n\
        def test_all():\n    assert [file.read_text() for file in DATA.glob('*.txt')]\n\n\n\
        def test_all_again():\n    assert [file.read_text() for file in DATA.glob('*.txt')] != []\n\n\n\
        def test_first():\n    assert (DATA / 'a.txt').read_text()\n";
    let sandbox = pytest_project(&[("tests/test_data.py", text), ("tests/data/a.txt", "1"), ("tests/data/b.txt", "2")]);
    sandbox.write("tests/data/c.txt", "3");
    sandbox.forge("check").exits(0);
    sandbox.write("tests/data/b.txt", "4");
    sandbox.forge("check").exits(3).says("2 locks broken");
    approve(&sandbox);
    sandbox.write("tests/data/a.txt", "5");
    sandbox.forge("check").exits(3).says("3 locks broken");
    approve(&sandbox);
    // The approval sealed the file that was free to add.
    sandbox.sh("rm tests/data/c.txt && cargo-forge check").exits(3).says("2 locks broken");
}

fn unused_local_state_is_pruned() {
    let sandbox = pytest_project(&[]);
    let prepare = r#"cd "$XDG_STATE_HOME/cargo-forge" && mv trees/* ../own && rm pruned && own=$(cat ../own/root)
        for name in gone gone-lately unknown; do mkdir -p trees/$name/runs trees/$name/cache; done
        echo -n /no/such/tree | tee trees/gone/root > trees/gone-lately/root
        mkdir -p sessions/old sessions/new/repository "$TMPDIR/forge-receipts-old" "$TMPDIR/forge-work-old"
        cd "$own" && git clone -q . ../idle && cd ../idle && cargo-forge check && cd "$XDG_STATE_HOME/cargo-forge"
        idle=$(dirname trees/*/last-pass) && mkdir $idle/runs $idle/cache && ln -s "$PWD/$idle" ../idle
        touch -t 200001010000 trees/gone trees/gone/root trees/unknown $idle $idle/root sessions/* "$TMPDIR"/forge-*"#;
    sandbox.sh(&format!("set -e; {prepare}")).exits(0);
    sandbox.forge("lock").exits(0);
    let exists = |path: &str| sandbox.outside().join(path).exists();
    for path in ["trees/gone", "trees/unknown/cache", "../idle/cache", "sessions/old", "../../tmp/forge-receipts-old"] {
        assert!(!exists(&format!("state/cargo-forge/{path}")), "{path} is still there");
    }
    for path in
        ["trees/gone-lately/cache", "trees/unknown/runs", "../idle/runs", "sessions/new", "../../tmp/forge-work-old"]
    {
        assert!(exists(&format!("state/cargo-forge/{path}")), "{path} is gone");
    }
}

fn restore_finds_text_in_history_and_keeps_modes_and_new_tests() {
    let test =
        "import subprocess\n\n\ndef test_till():\n    assert subprocess.check_output(['tests/fixtures/till.sh'])\n";
    let sandbox = pytest_project(&[("tests/test_till.py", test), ("tests/fixtures/till.sh", "#!/bin/sh\necho 3\n")]);
    sandbox.sh("chmod +x tests/fixtures/till.sh && git commit -qam mode && git rm -q tests/fixtures/till.sh").exits(0);
    sandbox.write("tests/test_one.py", "def test_new():\n    assert sorted([2, 1]) == [1, 2]\n");
    sandbox.commit("worse");
    sandbox.sh("echo '# A remark.' >> tests/test_one.py").exits(0);
    as_in_ci(&sandbox, "check").exits(3).says("-    assert rate > 0");
    sandbox.sh("cargo-forge restore && tests/fixtures/till.sh && grep -q test_new tests/test_one.py").exits(0);

    let shallow = "git stash -qu && git clone -q --depth 1 \"file://$PWD\" ../shallow && cd ../shallow";
    sandbox.sh(&format!("{shallow} && cargo-forge check")).exits(3).says("no diff");
}

fn a_missing_file_of_parts_is_named_and_restored() {
    let sandbox = pytest_project(&[]);
    sandbox.sh("git rm -q .forge/locks/*.parts").exits(0);
    sandbox.forge("check").exits(2).says("which is missing");
    as_in_ci(&sandbox, "check --base base").exits(2);
    sandbox.sh("cargo-forge restore && git add -A && git diff --exit-code base").exits(0);
}

fn tests_without_a_lock_are_counted_and_can_be_required() {
    let sandbox = pytest_project(&[]);
    sandbox.write("tests/core/test_new.py", test_text("new"));
    sandbox.write("tests/test_spare.py", test_text("spare"));
    sandbox.forge("status").exits(0).says("1 test in tests/core/test_new.py").says("2 tests with no lock");
    sandbox.write(".forge/config.toml", "[lock]\nrequire = [\"tests/core\"]\n");
    sandbox.forge("check").exits(1).says("test_new").never_says("test_spare");
    sandbox.sh("cargo-forge lock && cargo-forge check && cargo-forge check").exits(0).says("3 locked tests");
    sandbox.write("tests/core/test_new.py", test_text("new") + &test_text("newer"));
    sandbox.forge("check").exits(1).says("test_newer");
    sandbox.commit("required");
    sandbox.write(".forge/config.toml", "");
    sandbox.forge("check --base HEAD").exits(3).says("loosened");
}

fn no_report_repeats_a_key() {
    let test = "def test_live():\n    assert open('tests/live.txt').read() and open('tests/.env').read()\n";
    let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7made0up";
    let private = format!("-----BEGIN {0} KEY-----\n{1}", "PRIVATE", format!("{line}\n").repeat(9));
    let sandbox =
        pytest_project(&[("tests/test_live.py", test), ("tests/live.txt", &private), ("tests/.env", "A=1\n")]);
    let key = format!("AKIA{}", "q7zx3mpl9wkd2rtb".to_uppercase());
    sandbox.write("tests/live.txt", format!("{private}{}\n\nid = {key}\n", line.replace("0up", "1up")));
    sandbox.write("tests/.env", "PASSWORD=hunter2\n");
    sandbox.replace("tests/test_one.py", "> 0", &format!("!= '{key}'"));
    let reports = ["text", "json", "sarif", "junit", "github"].map(|format| {
        sandbox.sh(&format!("GITHUB_STEP_SUMMARY=/dev/stdout cargo-forge diff --format {format}")).exits(3)
    });
    for report in reports.into_iter().chain([sandbox.at_terminal("approve --yes", "")]) {
        report.says("a key").never_says(&key).never_says("made1up").never_says("hunter2");
    }
}

fn a_sandbox_keeps_its_state_in_the_project() {
    let sandbox = pytest_project(&[]);
    let closed = |script: &str| {
        sandbox.sh(&format!("touch ../closed && export XDG_STATE_HOME=$PWD/../closed/state && {script}"))
    };
    sandbox.write("tests/test_new.py", test_text("new"));
    closed("cargo-forge lock tests/test_new.py && sed -i 's/> 0/> 1/' tests/test_new.py && rm .forge/locks/tests-test_new*").exits(0);
    sandbox.forge("check").exits(3).says("left the store");
    closed("cargo-forge restore && git status --porcelain").exits(0).never_says("?? .forge/local");
    assert_eq!(sandbox.read("tests/test_new.py"), test_text("new"));
}

fn a_reviewer_sees_each_approved_change() {
    let sandbox = pytest_project(&[]);
    approvals::list_signer(&sandbox, "owner");
    sandbox.commit("signer");
    sandbox.replace(CONFTEST, "5", "6");
    sandbox
        .sh("git tag -f base && rm tests/test_two.py && cargo-forge approve --yes --key ../owner --reason 'a new rate'")
        .exits(0);
    sandbox.commit("approved");
    sandbox.sh("GITHUB_STEP_SUMMARY=../summary cargo-forge check --base base --format github").exits(0);
    for report in [sandbox.forge("check --base base").exits(0), sandbox.sh("cat ../summary")] {
        report.says("+    return 6").says("signed by owner@example.com").says("a new rate").says("test_two.py is gone");
    }
    sandbox.forge("check").exits(0).never_says("approved");
}
