use super::fixture::{PYTEST, RUST, breaker, breaker_doing, fingerprint, hand_in, script};
use crate::support::{Sandbox, Tool, trials};
use libtest_mimic::Trial;
use serde_json::json;

pub fn trials() -> Vec<Trial> {
    let scripted = trials![&[Tool::Python];
        each_finding_can_be_kept_dropped_or_accepted_and_all_rolled_back, a_tree_that_moved_on_is_merged_or_refused,
        changed_evidence_is_refused, a_run_killed_at_each_stage_leaves_the_tree_alone_and_resumes,
        a_resumed_run_keeps_to_a_new_limit, dropping_a_finding_takes_back_its_test_and_a_fix_made_only_for_it,
        dropping_a_finding_keeps_a_shared_helper_and_owns_up_to_a_narrow_fix,
    ];
    scripted.into_iter().chain(trials![&[]; dropping_a_finding_takes_only_its_own_lines_from_the_manifest]).collect()
}

/// A finished run with one finding that was fixed, and two that were not.
fn finished() -> Sandbox {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\nretries = 0\n");
    let claims = [
        PYTEST.real_bug(),
        PYTEST.claim("second", "assert total(5, 5) == 0"),
        PYTEST.claim("third", "assert total(6, 6) == 1"),
    ];
    let (breaker, builder) = (breaker(&sandbox, &claims), script(&sandbox, "builder", "cp \"$HERE/fixed\" shop.py"));
    sandbox
        .forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1"))
        .exits(1)
        .says("Round 1: 3 proven")
        .says("not applied");
    sandbox
}

fn each_finding_can_be_kept_dropped_or_accepted_and_all_rolled_back() {
    let sandbox = finished();
    sandbox
        .at_terminal("review last", "\n\n\n\n")
        .says("+    return price * count")
        .says("Apply this patch? [y/N]")
        .says("not applied");
    sandbox.at_terminal("review last", "k\nd\na\ntracked elsewhere\ny\n").exits(0);
    sandbox.forge("verify").exits(0).says("1 passed, 1 known to fail");
    sandbox.sh("cargo-forge status; find tests").says("known to fail: tracked elsewhere").never_says("second");
    sandbox.forge("review").says("  applied");
    sandbox.write("mine.txt", "kept");
    sandbox.sh("cargo-forge rollback last && cargo-forge check && find . -name __pycache__ -o -name .pytest_cache | xargs rm -rf").exits(0);
    assert_eq!(sandbox.sh("git status --porcelain").stdout, "?? mine.txt\n");
    sandbox.forge("rollback last").exits(2).says("is not applied");
}

fn a_tree_that_moved_on_is_merged_or_refused() {
    let sandbox = finished();
    sandbox.write("shop.py", PYTEST.implementation("count + price"));
    let before = fingerprint(&sandbox);
    sandbox.forge("review last --yes").exits(2).says("in conflict").says("shop.py");
    assert_eq!(fingerprint(&sandbox), before);
    sandbox.write("shop.py", format!("# mine\n\n{}", PYTEST.implementation("price + count")));
    sandbox.forge("review last --yes --drop 2 --drop 3").exits(0);
    assert_eq!(sandbox.read("shop.py"), format!("# mine\n\n{}", sandbox.read("../fixed")));
    sandbox.commit("applied");
    sandbox.forge("rollback last").exits(2).says("committed");
}

fn changed_evidence_is_refused() {
    let sandbox = finished();
    let evidence = sandbox.forge("review last --format json").json()["evidence"].as_str().unwrap().to_owned();
    sandbox
        .sh(&format!(
            "git apply --check '{evidence}/diff.patch' && cat '{evidence}/adversarial.md' && ls '{evidence}/logs'"
        ))
        .exits(0)
        .says("a total is a product")
        .says("gates.log");
    for file in ["diff.patch", "manifest.json"] {
        sandbox.sh(&format!("cd '{evidence}' && chmod +w {file} && echo >> {file}")).exits(0);
        sandbox.forge("review last --yes").exits(3).says(file);
    }
    assert_eq!(sandbox.sh("git status --porcelain").stdout, "");
}

fn a_run_killed_at_each_stage_leaves_the_tree_alone_and_resumes() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\nsandbox = false\n");
    // Each stage stalls the first time that it is reached, and says so.
    sandbox.write("../stall", "mkdir \"$(dirname \"$0\")/reached.$1\" 2>/dev/null && echo $$ > \"$(dirname \"$0\")/stalled\" && exec sleep 600; true\n");
    let stall = format!("sh {}/stall", sandbox.outside().display());
    sandbox.write(
        ".forge/config.toml",
        format!("{}[audit.gates]\nslow = \"{stall} gates\"\n", sandbox.read(".forge/config.toml")),
    );
    let test = format!("import os\n    os.system('{stall} proof')\n    assert total(1234, 3) == 3702");
    sandbox.write("../claims.json", json!({ "findings": [PYTEST.claim("multiplies", &test)] }).to_string());
    let breaker = script(&sandbox, "breaker", &format!("{stall} attack; cat \"$HERE/claims.json\""));
    let work = format!(
        "case $(cat \"$0.turn.$TURN/prompt\") in *Implement*) {stall} task; echo > new.py ;; *simpler*) {stall} simplify ;; *) {stall} fix; cp \"$HERE/fixed\" shop.py ;; esac"
    );
    let (builder, auditor) = (
        script(&sandbox, "builder", &work),
        script(&sandbox, "auditor", &format!("{stall} audit; echo '{{\"findings\": []}}'")),
    );
    let before = fingerprint(&sandbox);

    let mut arguments =
        format!("harden 'a task' --builder {builder} --breaker {breaker} --auditor {auditor} --jobs 1 --rounds 1");
    for (stage, signal) in [
        ("gates", "KILL"),
        ("task", "KILL"),
        ("attack", "TERM"),
        ("proof", "KILL"),
        ("fix", "KILL"),
        ("simplify", "KILL"),
        ("audit", "KILL"),
    ] {
        let wait = "until [ -s ../stalled ]; do kill -0 $! || exit 9; sleep 0.05; done";
        let gone =
            "for _ in $(seq 200); do ps -o stat= -p $(cat ../stalled) | grep -qv Z || exit 0; sleep 0.05; done; exit 8";
        sandbox.sh(&format!("rm -f ../stalled; cargo-forge {arguments} --yes & {wait}; kill -{signal} $!; wait; test -d ../reached.{stage} || exit 7; {gone}")).exits(0);
        assert_eq!(fingerprint(&sandbox), before, "{stage}");
        arguments = "harden --resume".into();
    }
    sandbox.forge("harden --resume --yes").exits(0).says("1 bug proven: 1 fixed");
    assert_eq!(sandbox.read("shop.py"), sandbox.read("../fixed"));
}

fn a_resumed_run_keeps_to_a_new_limit() {
    let sandbox = PYTEST.project("");
    let stalls_once = "[ $TURN = 1 ] && sleep 600; echo '{\"findings\": []}'";
    let breaker = script(&sandbox, "breaker", stalls_once);
    let lane = format!("[lane.free]\ncommand = [{:?}]\nlocal = true\n", breaker.trim_start_matches("cmd:"));
    sandbox.write(".forge/config.toml", lane);
    let started = "until [ -d ../breaker.turn.1 ]; do kill -0 $! || exit 9; sleep 0.05; done";
    sandbox.sh(&format!("cargo-forge harden --breaker free --jobs 1 & {started}; kill $!; wait")).exits(0);
    sandbox.forge("harden --resume --max-cost 0").exits(0).says("cost limit");
    sandbox.sh("test -d ../breaker.turn.2").exits(1);
}

/// In the 2015 edition, declaring the first test also adds `autotests` higher up.
fn dropping_a_finding_takes_only_its_own_lines_from_the_manifest() {
    let sandbox = RUST.project("[harden]\nrepeat = 1\ntest-dir = \"attacks\"\n");
    sandbox.replace("Cargo.toml", "edition = \"2021\"\n", "");
    let before = sandbox.read("Cargo.toml");
    let claim = |name: &str, call: &str| {
        let test = format!("extern crate shop;\n#[test]\nfn {name}() {{\n    assert_eq!(shop::{call}, 0);\n}}\n");
        json!({ "title": name, "file": "src/lib.rs", "test": test })
    };
    let breaker = breaker(&sandbox, &[claim("dropped", "total(5, 0)"), claim("kept", "total(0, 7)")]);
    sandbox.forge(&format!("harden --breaker {breaker}")).exits(1).says("2 bugs proven");
    sandbox.forge("review last --yes --drop 1").exits(1).says("; applied");
    let after = sandbox.read("Cargo.toml");
    assert!(before.lines().all(|line| after.lines().any(|kept| kept == line)), "{after}");
    assert!(after.contains("autotests = true") && after.contains("kept.rs") && !after.contains("dropped"), "{after}");
}

fn dropping_a_finding_takes_back_its_test_and_a_fix_made_only_for_it() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let text = PYTEST.tests(&[("multiplies", "assert total(1234, 3) == 3702"), ("free", "assert total(-5, 4) == 0")]);
    let claims = ["multiplies", "free"]
        .map(|name| json!({ "title": name, "test_file": "tests/test_new.py", "tests": format!("test_{name}") }));
    let breaker = breaker_doing(&sandbox, &hand_in(&[("tests/test_new.py", &text)], json!(claims)), "");
    let turns =
        "case $TURN in 1) cp \"$HERE/fixed\" shop.py ;; 2) sed -i 's/price \\* count/max(&, 0)/' shop.py ;; esac";
    let builder = script(&sandbox, "builder", turns);
    sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1")).exits(0).says("2 fixed");

    sandbox.forge("review last --yes --drop 1").exits(0).says("Dropped #1; its fix stays").says("shop.py");
    assert!(!sandbox.read("tests/test_new.py").contains("multiplies"));
    sandbox.forge("verify").exits(0).says("1 passed");
    sandbox.forge("rollback last").exits(0);
    sandbox.forge("review last --yes --drop 2").exits(0).says("Dropped #2, and took back the change");
    assert_eq!(sandbox.read("shop.py"), sandbox.read("../fixed"));
    sandbox.forge("verify").exits(0).says("1 passed");
}

fn dropping_a_finding_keeps_a_shared_helper_and_owns_up_to_a_narrow_fix() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let file = |tests: &[(&str, &str)]| format!("from near import near\n{}", PYTEST.tests(tests));
    let free = file(&[("free", "assert near(total(-5, 4), 0)"), ("free_variant", "assert near(total(-50, 4), 0)")]);
    let files = [
        ("tests/near.py", "def near(a, b):\n    return abs(a - b) < 0.1\n"),
        ("tests/test_free.py", &free),
        ("tests/test_times.py", &file(&[("times", "assert near(total(1234, 3), 3702)")])),
    ];
    let claims = ["free", "times"].map(|name| json!({ "title": name, "test_file": format!("tests/test_{name}.py") }));
    let breaker = breaker_doing(&sandbox, &hand_in(&files, json!(claims)), "");
    sandbox.write("../narrow", PYTEST.implementation("max(price * count, 0) if price > -10 else price * count"));
    sandbox.write("../whole", PYTEST.implementation("max(price * count, 0)"));
    let turns = "case $TURN in 1) cp \"$HERE/narrow\" shop.py ;; 2) cp \"$HERE/whole\" shop.py ;; esac";
    let builder = script(&sandbox, "builder", turns);
    sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1")).exits(0).says("2 fixed");
    sandbox.forge("review last --yes --drop 1").exits(0).says("Dropped #1; its fix stays").never_says("took back");
    sandbox.forge("verify").exits(0).says("1 passed");
}
