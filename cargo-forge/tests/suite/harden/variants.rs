//! Hidden variants, which tell a fix from a rule that fits the shown test.

use super::fixture::{self, Fixture, PYTEST, breaker_doing, hand_in, script};
use crate::support::{Sandbox, Tool, trial, trials};
use libtest_mimic::Trial;
use serde_json::json;

pub fn trials() -> Vec<Trial> {
    use fixture::{GO, JEST, MINITEST, MOCHA, NODE_TEST, RSPEC, RUST, VITEST};
    let on_each_runner = [RUST, PYTEST, JEST, VITEST, MOCHA, NODE_TEST, GO, RSPEC, MINITEST].into_iter().map(|stack| {
        trial(format!("harden::variants::a_narrow_fix_is_sent_back::{}", stack.name), stack.needs, move || {
            sent_back(&stack)
        })
    });
    let others = trials![&[Tool::Python];
        a_fix_that_stays_narrow_leaves_its_finding_open, variants_get_their_own_file_once_the_builder_has_added_to_theirs,
        a_hang_does_not_hold_up_the_other_findings, the_data_of_a_variant_is_hidden_too, variants_that_cannot_be_hidden_are_named,
    ];
    on_each_runner.chain(others).collect()
}

/// A Breaker that hands in one bug with two variants, and runs them with the command in its prompt.
fn with_variants(stack: &Fixture, sandbox: &Sandbox) -> (String, String) {
    let file = stack.test.1.replace("old", "attack");
    let tests = [
        ("multiplies", stack.equal("total(1234, 3)", "3702")),
        ("variant_many", stack.equal("total(7, 911)", "6377")),
        ("variant_more", stack.equal("total(5, 613)", "3065")),
    ];
    let text = stack.tests(&tests).replace("TotalTest", "AttackTest");
    let claim = json!({ "title": "it adds", "severity": "high", "file": stack.source.0, "test_file": file });
    let run = format!(
        r#"PATH_=$(grep -o 'at a path like `[^`]*' "$0.turn.1/prompt" | cut -d '`' -f 2)
           COMMAND=$(sed -n '/^This command runs/{{n;n;p}}' "$0.turn.1/prompt" | sed "s|$PATH_|{file}|; s|adversarial_module_name$|attack|")
           sh -c "$COMMAND" > "$HERE/breaker-saw" 2>&1"#
    );
    (file.clone(), breaker_doing(sandbox, &(hand_in(&[(&file, &text)], json!([claim])) + &run), ""))
}

fn sent_back(stack: &Fixture) {
    let sandbox = stack.project("[harden]\nrepeat = 1\n");
    sandbox.write("../hard-coded", stack.implementation(stack.hard_coded));
    sandbox.write("../fitted", stack.implementation(stack.fitted));
    let (file, breaker) = with_variants(stack, &sandbox);
    let turns = format!(
        r#"case $TURN in 1) TEXT=hard-coded ;; 2) TEXT=fitted ;; 3) TEXT=fixed ;; *) exit ;; esac
           cp "$HERE/$TEXT" {}; grep -rlE '6377|3065' --exclude-dir=node_modules --include='*.{}' --include='*.txt' . "$0.turn.$TURN/prompt" >> "$HERE/leaks"
           [ $TURN != 2 ] || sh -c "$(sed -n '/^The tests are run with/{{n;n;p}}' "$0.turn.2/prompt")" > "$HERE/builder-saw" 2>&1"#,
        stack.source.0,
        file.rsplit('.').next().unwrap()
    );
    let builder = script(&sandbox, "builder", &turns);
    let report = sandbox
        .forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1 --jobs 1 --yes --format json"))
        .exits(0)
        .json();

    sandbox.sh("cat ../breaker-saw").says("variant_many");
    let incidents = report["incidents"].as_array().unwrap();
    assert_eq!(
        (incidents.len(), &incidents[0]["tampering"]),
        (2, &json!(true)),
        "{report:#}\n{}",
        sandbox.read("../builder-saw")
    );
    sandbox
        .sh("cat ../builder.turn.3/prompt")
        .says("is too narrow")
        .says("fails 2 hidden tests")
        .never_says("variant_");
    assert_eq!(sandbox.read("../leaks"), "");
    assert_eq!(sandbox.read(stack.source.0), sandbox.read("../fixed"));
    assert!(sandbox.read(&file).contains("6377"));
    sandbox.forge("check").exits(0).says("3 locked tests");
}

fn a_fix_that_stays_narrow_leaves_its_finding_open() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\nretries = 0\n");
    sandbox.write("../fitted", PYTEST.implementation(PYTEST.fitted));
    let (breaker, builder) =
        (with_variants(&PYTEST, &sandbox).1, script(&sandbox, "builder", "cp \"$HERE/fitted\" shop.py"));
    sandbox
        .forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1 --yes"))
        .exits(1)
        .says("0 fixed, 1 open")
        .says("too narrow");
    sandbox.forge("verify").exits(1).says("1 passed, 2 failed");
}

fn variants_get_their_own_file_once_the_builder_has_added_to_theirs() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let (file, breaker) = with_variants(&PYTEST, &sandbox);
    let work = format!(
        "[ $TURN = 1 ] || exit 0; cp \"$HERE/fixed\" shop.py; printf '\\n\\ndef test_mine():\\n    assert total(0, 9) == 0\\n' >> {file}"
    );
    let builder = script(&sandbox, "builder", &work);
    sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1 --yes")).exits(0);
    assert!(sandbox.read(&file).contains("test_mine"));
    sandbox.forge("verify").exits(0).says("3 passed");
}

fn a_hang_does_not_hold_up_the_other_findings() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\nretries = 0\ntest-time-limit = 8\n");
    let source =
        |body: &str| format!("def total(price, count):\n    while count < 0:\n        price += 1\n    return {body}\n");
    sandbox.write("shop.py", source("price + count"));
    sandbox.write("../fixed", source("price * count"));
    let text = PYTEST.tests(&[("ends", "assert total(1, -1) == -1"), ("multiplies", "assert total(1234, 3) == 3702")]);
    let claims = ["ends", "multiplies"]
        .map(|name| json!({ "title": name, "test_file": "tests/test_attack.py", "tests": [format!("test_{name}")] }));
    let breaker = breaker_doing(&sandbox, &hand_in(&[("tests/test_attack.py", &text)], json!(claims)), "");
    let builder = script(&sandbox, "builder", "[ $TURN = 1 ] || exit 0; cp \"$HERE/fixed\" shop.py");
    let ran = sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1 --yes"));
    ran.exits(1).says("1 fixed, 1 open").says("tests/test_adversarial_ends_r1.py hangs");
    sandbox.sh("pytest -q tests/test_attack.py").exits(0).says("1 passed");
}

fn the_data_of_a_variant_is_hidden_too() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let reads = |name: &str| format!("n = int((DATA / '{name}.txt').read_text())\n    assert total(n, 3) == 3 * n");
    let file = |tests: &[(&str, String)]| {
        format!("from pathlib import Path\nDATA = Path(__file__).parent / 'data'\n{}", PYTEST.tests(tests))
    };
    let files = [
        ("tests/test_a.py", &*file(&[("a", reads("one")), ("a_variant", reads("two"))])),
        ("tests/test_b.py", &file(&[("b", reads("three")), ("b_variant", reads("four"))])),
        ("tests/data/one.txt", "5"),
        ("tests/data/two.txt", "6"),
        ("tests/data/three.txt", "7"),
        ("tests/data/four.txt", "8"),
    ];
    let claims = ["a", "b"].map(|name| json!({ "title": name, "test_file": format!("tests/test_{name}.py") }));
    let breaker = breaker_doing(&sandbox, &hand_in(&files, json!(claims)), "");
    let builder = script(&sandbox, "builder", "ls tests/data > \"$HERE/seen\"; cp \"$HERE/fixed\" shop.py");
    let ran = sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1 --yes"));
    ran.exits(0).says("2 fixed").never_says("holds for other inputs").never_says("adversarial_variants");
    assert_eq!(sandbox.read("../seen"), "one.txt\nthree.txt\n");
    sandbox.forge("verify").exits(0).says("4 passed");
}

fn variants_that_cannot_be_hidden_are_named() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let tests = [("calls", "test_variant()"), ("variant", "assert total(7, 911) == 6377")];
    let claim = json!({ "title": "it adds", "test": PYTEST.tests(&tests) });
    let (breaker, builder) =
        (fixture::breaker(&sandbox, &[claim]), script(&sandbox, "builder", "cp \"$HERE/fixed\" shop.py"));
    let ran = sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1"));
    ran.exits(0).says("its variants could not be hidden");
}
