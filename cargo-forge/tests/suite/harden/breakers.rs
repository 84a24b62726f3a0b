//! What becomes of a Breaker's work: its files, its repair turn, and the claims that stay unproven.

use super::fixture::{GO, PYTEST, breaker, breaker_doing, hand_in, script};
use crate::support::{Sandbox, Tool, trials};
use libtest_mimic::Trial;
use serde_json::{Value, json};

pub fn trials() -> Vec<Trial> {
    let groups = [
        trials![&[Tool::Python];
            only_sound_tests_and_their_data_are_taken_from_its_copy, a_mended_test_joins_its_file, a_repair_cannot_lose_what_was_proven,
            a_grave_claim_stays_open_until_it_is_settled, a_lane_that_breaks_down_keeps_what_it_has_reported,
            a_test_that_rests_on_what_cannot_come_with_it_is_not_proven, tests_without_a_report_get_a_second_chance, a_test_that_breaks_others_is_turned_away,
            every_changed_file_is_shown_and_no_secret, its_copy_has_the_test_folder_and_not_the_skill,
            a_repair_gives_a_proven_finding_no_other_test, a_title_settles_no_claim_about_another_file,
            tests_that_no_report_explains_stay_open, files_of_one_name_or_that_do_harm_together_cost_no_other_finding,
        ],
        trials![&[Tool::Node]; only_changed_packages_and_their_users_are_attacked],
        trials![&[Tool::Go]; go_findings_survive_clashing_names_a_broken_neighbour_and_a_race],
    ];
    groups.into_iter().flatten().collect()
}

const FAST: &str = "[harden]\nrepeat = 1\n";
const FILE: &str = "tests/test_attack.py";
const REAL: (&str, &str) = ("multiplies", "assert total(1234, 3) == 3702");

fn claim(file: &str, test: &str) -> Value {
    json!({ "title": test, "severity": "high", "test_file": file, "tests": [format!("test_{test}")] })
}

fn only_sound_tests_and_their_data_are_taken_from_its_copy() {
    let sandbox = PYTEST.project(FAST);
    let reads =
        "rows = open('tests/data/rows.txt').read().split()\n    assert total(*map(int, rows[:2])) == int(rows[2])";
    let text = PYTEST.tests(&[("typo", "assert totl(1, 1) == 1"), ("reads", reads)]);
    // The name of its file is that of one which it cannot see.
    let files = [
        ("tests/test_old.py", &*text),
        ("tests/data/rows.txt", "5 3 15"),
        ("probe.py", "1"),
        ("tests/test_probe.py", "def test_a(): 1 / 0"),
        ("shop.py", ""),
    ];
    let breaker = breaker_doing(&sandbox, &hand_in(&files, json!([claim("tests/test_old.py", "reads")])), "");
    sandbox.forge(&format!("harden --breaker {breaker} --yes")).exits(1).says("1 bug proven");
    let changed = sandbox.sh("git status --porcelain -uall -- . ':!.forge'").stdout;
    assert_eq!(changed, "?? tests/data/rows.txt\n?? tests/test_adversarial_old_r1.py\n");
    assert!(!sandbox.read("tests/test_adversarial_old_r1.py").contains("totl"));
}

fn a_test_that_rests_on_what_cannot_come_with_it_is_not_proven() {
    for needed in ["tests/rate.bin", "tests/kept.txt"] {
        let sandbox = PYTEST.project(FAST);
        sandbox.write(".gitignore", "*.bin\n");
        sandbox.write("tests/kept.txt", "");
        let text = PYTEST.test(
            "rate",
            &format!(
                "import os\n    assert total(2, 2) == 4 * (os.path.exists('{needed}') and os.path.getsize('{needed}'))"
            ),
        );
        let breaker =
            breaker_doing(&sandbox, &hand_in(&[(FILE, &text), (needed, "1")], json!([claim(FILE, "rate")])), "");
        sandbox
            .forge(&format!("harden --breaker {breaker}"))
            .exits(1)
            .says("0 bugs proven")
            .says(&format!("cannot come with it: {needed}"));
    }
}

/// A Breaker with one sound test and one with a typo, which hands in `mended` and its one claim when it is told.
fn repairing(sandbox: &Sandbox, mended: &str) -> String {
    let first = PYTEST.tests(&[REAL, ("zero", "assert totl(5, 0) == 0")]);
    let first = hand_in(&[(FILE, &first)], json!([claim(FILE, "multiplies"), claim(FILE, "zero")]));
    breaker_doing(sandbox, &first, &hand_in(&[(FILE, mended)], json!([claim(FILE, "zero")])))
}

fn a_mended_test_joins_its_file() {
    let sandbox = PYTEST.project(FAST);
    let mended = PYTEST.tests(&[REAL, ("zero", "assert total(5, 0) == 0")]);
    let ran = sandbox.forge(&format!("harden --breaker {} --jobs 1 --yes --format json", repairing(&sandbox, &mended)));
    let evidence =
        ran.exits(1).says("2 bugs proven").says("2 Breaker turns, and at most 2 more").json()["evidence"].to_string();
    assert_eq!(sandbox.read(FILE), mended);
    sandbox
        .sh("cat ../breaker.turn.3/prompt")
        .says("\"zero\" was turned away")
        .says("totl")
        .never_says("\"multiplies\" was");
    sandbox
        .sh(&format!("cd {evidence}/logs; cat *breaker*"))
        .says("Your angle")
        .says("Your repair turn")
        .says("test_zero");
    sandbox.sh(&format!("cat {evidence}/logs/progress.log")).says("repairing").says("proven, high: zero");
}

fn a_repair_cannot_lose_what_was_proven() {
    let sandbox = PYTEST.project(FAST);
    let mended = PYTEST.test("zero", "assert total(5, 0) == 0");
    sandbox.forge(&format!("harden --breaker {} --yes", repairing(&sandbox, &mended))).exits(1).says("2 bugs proven");
    sandbox.forge("verify").exits(1).says("2 failed");
}

fn a_grave_claim_stays_open_until_it_is_settled() {
    let broken = PYTEST.test("zero", "assert totl(5, 0) == 0");
    for (severity, repair, exit) in [("critical", "", 1), ("medium", "", 0), ("critical", "withdraws", 0)] {
        let sandbox = PYTEST.project(FAST);
        let first = json!([{ "title": "money vanishes", "severity": severity, "test_file": FILE }]);
        let repair = if repair.is_empty() {
            String::new()
        } else {
            hand_in(&[], json!({ "findings": [], "withdrawn": ["money vanishes"] }))
        };
        let breaker = breaker_doing(&sandbox, &hand_in(&[(FILE, &broken)], first), &repair);
        let ran = sandbox.forge(&format!("harden --breaker {breaker} --rounds 2 --jobs 1")).exits(exit);
        assert_eq!(ran.stdout.contains("ran dry"), exit == 0, "{}", ran.stdout);
        sandbox.forge("review last").exits(exit).says("money vanishes").says(if repair.is_empty() {
            "totl"
        } else {
            "withdrew"
        });
    }
}

fn a_lane_that_breaks_down_keeps_what_it_has_reported() {
    for (ending, config) in [("exit 9", ""), ("sleep 600", "time-limit = 3")] {
        let sandbox = PYTEST.project("");
        let report = hand_in(&[(FILE, &PYTEST.tests(&[REAL]))], json!([claim(FILE, "multiplies")]));
        let lane = breaker_doing(&sandbox, &(report + ending), "").replace("cmd:", "");
        sandbox.write(".forge/config.toml", format!("{FAST}[lane.frail]\ncommand = [{lane:?}]\n{config}\n"));
        sandbox.forge("harden --breaker frail").exits(1).says("1 bug proven").says("a Breaker failed");
    }
}

fn tests_without_a_report_get_a_second_chance() {
    let sandbox = PYTEST.project(FAST);
    let first = hand_in(&[(FILE, &PYTEST.tests(&[REAL]))], json!([]))
        + "echo '{\"findings\": [' > forge-findings.json; exec > /dev/null";
    let breaker = breaker_doing(&sandbox, &first, &hand_in(&[], json!([claim(FILE, "multiplies")])));
    sandbox.replace("../breaker", "echo '{\"findings\": []}'\n", "[ $TURN = 1 ] || echo '{\"findings\": []}'\n");
    sandbox.forge(&format!("harden --breaker {breaker}")).exits(1).says("1 bug proven").never_says("a Breaker failed");
}

fn a_test_that_breaks_others_is_turned_away() {
    let sandbox = PYTEST.project(FAST);
    sandbox.write("tests/test_old.py", PYTEST.test("old", "assert total(2, 2) == 4 + hasattr(random, 'polluted')"));
    let breaker = breaker(
        &sandbox,
        &[PYTEST.real_bug(), PYTEST.claim("pollutes", "random.polluted = 1\n    assert total(5, 0) == 0")],
    );
    sandbox
        .forge(&format!("harden --breaker {breaker}"))
        .exits(1)
        .says("1 bug proven")
        .says("not proven, high: pollutes")
        .says("test_old");
}

fn every_changed_file_is_shown_and_no_secret() {
    let sandbox = PYTEST.project(FAST);
    let key = format!("AKIA{}", "Q7".repeat(8));
    for (path, text) in [
        ("due.sql", "owner = ? or due < ?"),
        ("deploy.yml", &key),
        ("secrets.yml", "hunter2"),
        ("tests/rows.txt", "blind"),
    ] {
        sandbox.write(path, text);
    }
    sandbox.forge(&format!("harden --base HEAD --breaker {}", breaker(&sandbox, &[]))).exits(0);
    let prompt =
        sandbox.sh("cat ../breaker.turn.1/prompt").says("+owner = ? or due").says("secrets.yml").says("deploy.yml");
    prompt.never_says(&key).never_says("hunter2").never_says("rows.txt");
}

fn its_copy_has_the_test_folder_and_not_the_skill() {
    let sandbox = PYTEST.project(FAST);
    sandbox.forge("install skill").exits(0);
    let breaker = breaker_doing(&sandbox, "ls -d tests .agents/skills/* > \"$HERE/seen\"", "");
    sandbox.forge(&format!("harden --breaker {breaker}")).exits(0);
    assert_eq!(sandbox.read("../seen"), "tests\n");
}

fn only_changed_packages_and_their_users_are_attacked() {
    let sandbox = Sandbox::with_files(&[("package.json", r#"{ "private": true, "workspaces": ["packages/*"] }"#)]);
    for (name, needs) in [("base", "none"), ("middle", "base"), ("top", "middle"), ("apart", "none")] {
        let scripts = if name == "middle" { json!({}) } else { json!({ "test": "node --test" }) };
        sandbox.write(
            &format!("packages/{name}/package.json"),
            json!({ "name": name, "scripts": scripts, "dependencies": { needs: "*" } }).to_string(),
        );
        sandbox.write(&format!("packages/{name}/index.js"), "exports.one = 1;\n");
    }
    sandbox.commit("Start");
    let builder = script(&sandbox, "builder", "echo 'exports.two = 2;' >> packages/base/index.js");
    sandbox
        .forge(&format!("harden 'add two' --builder {builder} --breaker {}", breaker(&sandbox, &[])))
        .exits(0)
        .says("4 Breaker turns");
    let attacked = sandbox.sh("grep -oh 'project in [a-z./]*' ../breaker.turn.*/prompt | sort -u").stdout;
    assert_eq!(attacked, "project in ./packages/base\nproject in ./packages/top\n");
}

fn go_findings_survive_clashing_names_a_broken_neighbour_and_a_race() {
    let sandbox = GO.project(FAST);
    sandbox.write("hits/hits.go", "package hits\n\nvar n int\n\nfunc Hit() { n++ }\n");
    let clashing = GO.tests(&[("old", GO.equal("total(1234, 3)", "3702")), ("typo", GO.equal("totl(1, 1)", "1"))]);
    let racing = "package hits\n\nimport (\n\t\"sync\"\n\t\"testing\"\n)\n\nfunc Test_race(t *testing.T) {\n\
                  \tvar both sync.WaitGroup\n\tboth.Go(Hit)\n\tboth.Go(Hit)\n\tboth.Wait()\n}\n";
    let claim = |file: &str, test: &str| json!({ "title": test, "file": "shop.go", "test_file": file, "tests": [format!("Test_{test}")] });
    let claims = json!([claim("new_test.go", "old"), claim("new_test.go", "typo"), claim("hits/race_test.go", "race")]);
    let breaker =
        breaker_doing(&sandbox, &hand_in(&[("new_test.go", &clashing), ("hits/race_test.go", racing)], claims), "");
    let builder = script(&sandbox, "builder", "[ $TURN = 1 ] || exit 0; cp \"$HERE/fixed\" shop.go");
    sandbox.write(".forge/config.toml", format!("{FAST}retries = 0\n"));
    let ran = sandbox.sh(&format!(
        "CGO_ENABLED=1 CC=cc cargo-forge harden --breaker {breaker} --builder {builder} --rounds 1 --yes"
    ));
    ran.exits(1)
        .says("1 fixed, 1 open")
        .says("Locked new_test.go::Test_old2")
        .says("only with `-race`")
        .says("undefined: totl");
}

fn a_repair_gives_a_proven_finding_no_other_test() {
    let zero = ("zero", "assert total(5, 0) == 0");
    let spare = PYTEST.tests(&[zero, ("spare", "assert total(9, 0) == 0")]);
    let harmful = PYTEST.tests(&[REAL, ("zero", "random.polluted = 1\n    assert total(5, 0) == 0")]);
    for (mended, said) in [(spare, "2 bugs proven"), (harmful, "1 bug proven")] {
        let sandbox = PYTEST.project(FAST);
        sandbox.write("tests/test_old.py", PYTEST.test("old", "assert total(2, 2) == 4 + hasattr(random, 'polluted')"));
        let ran = sandbox.forge(&format!("harden --breaker {} --jobs 1 --yes", repairing(&sandbox, &mended)));
        ran.exits(1).says(said).says("Locked tests/test_attack.py::test_multiplies");
        sandbox.sh("cat ../breaker.turn.3/prompt").says("\"multiplies\" stands, but has no variant");
    }
}

fn a_title_settles_no_claim_about_another_file() {
    let sandbox = PYTEST.project(FAST);
    sandbox.write("tax.py", "RATE = 20\n");
    let claim = |severity: &str, file: &str, test_file: &str| json!({ "title": "wrong", "severity": severity, "file": file, "test_file": test_file });
    let claims = json!([claim("critical", "tax.py", "tests/test_tax.py"), claim("low", "shop.py", FILE)]);
    let (broken, sound) = (PYTEST.test("rate", "assert txa.RATE == 0"), PYTEST.tests(&[REAL]));
    let breaker = breaker_doing(&sandbox, &hand_in(&[("tests/test_tax.py", &broken), (FILE, &sound)], claims), "");
    sandbox.forge(&format!("harden --breaker {breaker}")).exits(1).says("1 bug proven").says("not proven, critical");
}

fn tests_that_no_report_explains_stay_open() {
    let sandbox = PYTEST.project(FAST);
    let first = hand_in(&[(FILE, &PYTEST.tests(&[REAL]))], json!([])) + "echo '{\"findings\": [' > forge-findings.json";
    let ran = sandbox.forge(&format!("harden --breaker {} --format json", breaker_doing(&sandbox, &first, "")));
    let evidence = ran.exits(1).says("no report of them could be read").json()["evidence"].to_string();
    sandbox.sh(&format!("cat {evidence}/adversarial.md")).says("3702");
}

fn files_of_one_name_or_that_do_harm_together_cost_no_other_finding() {
    let sandbox = PYTEST.project(FAST);
    sandbox
        .write("tests/test_old.py", PYTEST.test("old", "assert not (hasattr(random, 'a') and hasattr(random, 'b'))"));
    let tests = [
        ("tests/a/test_old.py", "first", "assert total(5, 0) == 0\n\n\nrandom.a = 1"),
        ("tests/a/test_bugs.py", "second", "assert total(6, 0) == 0"),
        ("tests/b/test_bugs.py", "third", "assert total(7, 0) == 0"),
        ("tests/b/test_last.py", "fourth", "assert total(8, 0) == 0\n\n\nrandom.b = 1"),
    ];
    let hand = |(file, name, body): &(&str, &str, &str)| {
        let text = PYTEST.test(name, body);
        hand_in(&[(file, &text)], json!(tests.map(|(file, name, _)| claim(file, name))))
    };
    let breaker = breaker_doing(&sandbox, &tests.iter().map(hand).collect::<String>(), "");
    let ran = sandbox.forge(&format!("harden --breaker {breaker} --yes"));
    ran.exits(1).says("3 bugs proven").says("not proven, high: fourth");
    sandbox.sh("pytest -q").says("3 failed, 1 passed");
}
