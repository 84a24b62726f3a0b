//! Honest work of a Builder that changes more than the code, and what a run says of the work that is left.

use super::fixture::{NODE_TEST, PYTEST, breaker, script};
use crate::support::{Tool, trials};
use libtest_mimic::Trial;
use serde_json::json;

pub fn trials() -> Vec<Trial> {
    let python = trials![&[Tool::Python];
        a_fix_may_correct_a_row_of_an_unlocked_test, a_task_may_remove_a_feature_with_its_test_but_not_skip_one,
        a_gate_binds_the_builder_whatever_a_breakers_test_does_to_it, the_auditors_findings_get_one_turn,
        a_test_that_was_locked_earlier_and_fails_is_open_work, a_hang_that_was_locked_earlier_is_open_work,
        a_fix_may_not_swap_a_test_for_another, a_narrow_fix_is_handed_to_the_next_breakers,
    ];
    python.into_iter().chain(trials![&[Tool::Node]; a_committed_hang_is_left_out_of_its_file]).collect()
}

const ONE_TURN: &str = "[harden]\nrepeat = 1\nretries = 0\n";
const FIX: &str = "cp \"$HERE/fixed\" shop.py";

fn a_fix_may_correct_a_row_of_an_unlocked_test() {
    let sandbox = PYTEST.project(ONE_TURN);
    let table = "import pytest\nfrom shop import total\n\n\n@pytest.mark.parametrize('n, want', [(2, 4), (3, 5)])\ndef test_row(n, want):\n    assert total(n, 2) == want\n";
    sandbox.write("tests/test_old.py", table);
    let builder = script(&sandbox, "builder", &format!("{FIX}; sed -i 's/(3, 5)/(3, 6)/' tests/test_old.py"));
    let ran = sandbox
        .forge(&format!("harden --builder {builder} --breaker {} --rounds 1", breaker(&sandbox, &[PYTEST.real_bug()])));
    ran.exits(0).says("1 fixed").says("harden/test-edited").says("(3, 6)");
}

fn a_task_may_remove_a_feature_with_its_test_but_not_skip_one() {
    for (edit, exit, said) in [
        ("rm tax.py tests/test_tax.py", 0, "harden/test-removed"),
        ("sed -i 's/^def /import pytest\\n@pytest.mark.skip\\ndef /' tests/test_tax.py", 1, "no longer run"),
    ] {
        let sandbox = PYTEST.project(ONE_TURN);
        sandbox.write("tax.py", "RATE = 20\n");
        sandbox.write("tests/test_tax.py", "import tax\n\n\ndef test_rate():\n    assert tax.RATE == 20\n");
        let lanes = format!("--builder {} --breaker {}", script(&sandbox, "builder", edit), breaker(&sandbox, &[]));
        sandbox
            .forge(&format!("harden 'drop the tax' {lanes}"))
            .exits(exit)
            .says(said)
            .says("tests/test_tax.py::test_rate");
    }
}

fn a_gate_binds_the_builder_whatever_a_breakers_test_does_to_it() {
    for (more, exit, said) in [("# TODO", 1, "the gate `todo` now fails"), ("", 0, "fails on the findings' tests")] {
        let sandbox = PYTEST.project(&format!("{ONE_TURN}[audit.gates]\ntodo = \"! grep -r TODO shop.py tests\"\n"));
        let breaker = breaker(&sandbox, &[PYTEST.claim("multiplies", "assert total(1234, 3) == 3702  # TODO")]);
        let builder = script(&sandbox, "builder", &format!("{FIX}; echo '{more}' >> shop.py"));
        sandbox
            .forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1 --jobs 1"))
            .exits(exit)
            .says(said);
        sandbox.sh("cat ../breaker.turn.3/prompt").says("check `todo` fail");
    }
}

fn the_auditors_findings_get_one_turn() {
    let sandbox = PYTEST.project(ONE_TURN);
    let builder = script(&sandbox, "builder", "echo \"LIMIT = $TURN\" > limit.py");
    let remark = json!({ "findings": [{ "heading": "boundaries", "severity": "high", "title": "the limit is too low", "file": "limit.py" }] });
    let auditor = script(
        &sandbox,
        "auditor",
        &format!("grep -q 'LIMIT = 1' \"$0.turn.$TURN/prompt\" && echo '{remark}' || echo '{{\"findings\": []}}'"),
    );
    let ran = sandbox.forge(&format!(
        "harden 'add a limit' --builder {builder} --breaker {} --auditor {auditor} --yes --format json",
        breaker(&sandbox, &[])
    ));
    let evidence = ran.exits(0).json()["evidence"].to_string();
    sandbox.sh("cat ../builder.turn.2/prompt").says("the limit is too low");
    assert_eq!(sandbox.read("limit.py"), "LIMIT = 2\n");
    sandbox.sh(&format!("cat {evidence}/logs/*auditor*")).says("You are an auditor").says("the limit is too low");
}

fn a_test_that_was_locked_earlier_and_fails_is_open_work() {
    let sandbox = PYTEST.project(ONE_TURN);
    sandbox.write("tests/test_red.py", PYTEST.test("red", "assert total(3, 3) == 9"));
    sandbox.forge("lock tests/test_red.py").exits(0);
    let breaker = breaker(&sandbox, &[]);
    sandbox.forge(&format!("harden --breaker {breaker}")).exits(1).says("`test_red` fails").never_says("ran dry");
    sandbox.forge(&format!("harden --breaker {breaker} --builder {} --yes", script(&sandbox, "builder", FIX))).exits(0);
    sandbox.forge("verify").exits(0);

    sandbox.write("shop.py", PYTEST.implementation("price + count"));
    sandbox.forge("dispute tests/test_red.py --reason 'it is meant to add'").exits(0);
    sandbox.forge("verify").exits(1).says("it is disputed: it is meant to add").never_says("cargo forge dispute");
}

fn a_hang_that_was_locked_earlier_is_open_work() {
    let sandbox = PYTEST.project(&format!("{ONE_TURN}test-time-limit = 6\n"));
    sandbox.write(
        "shop.py",
        "def total(price, count):\n    while count < 0:\n        __import__('time').sleep(0.1)\n    return 4\n",
    );
    let tests = [("ends", "assert total(1, -1) == -1"), ("square", "assert total(-2, 2) != 0")];
    sandbox.write("tests/test_hang.py", PYTEST.tests(&tests));
    sandbox.forge("lock tests/test_hang.py").exits(0);
    let breaker = breaker(&sandbox, &[]);
    sandbox
        .forge(&format!("harden --breaker {breaker}"))
        .exits(1)
        .says("test_ends` ends any run")
        .never_says("ran dry");
    let ran = sandbox.forge(&format!("harden --breaker {breaker} --builder {}", script(&sandbox, "builder", FIX)));
    ran.exits(0).says("2 of 2 locked tests pass").says("3 pass, 0 fail");
}

fn a_fix_may_not_swap_a_test_for_another() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\nretries = 1\n");
    let swap = "sed -i 's/test_old/test_other/; s/(2, 2) == 4/(0, 0) == 0/' tests/test_old.py";
    let turns = format!("case $TURN in 1) {FIX}; {swap} ;; 2) git checkout -q tests/test_old.py ;; esac");
    let (breaker, builder) = (breaker(&sandbox, &[PYTEST.real_bug()]), script(&sandbox, "builder", &turns));
    let ran = sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1"));
    ran.exits(0).says("no longer run: [\"tests/test_old.py::test_old\"]").says("it has no variants, so check");
}

fn a_committed_hang_is_left_out_of_its_file() {
    let stack = NODE_TEST;
    let sandbox = stack.project(&format!("{ONE_TURN}test-time-limit = 6\n"));
    sandbox.write(stack.source.0, stack.implementation("(count ? 4 : new Promise(() => {}))"));
    let tests = [("ends", "return total(1, 0)".to_owned()), ("square", stack.equal("total(2, 2)", "4"))];
    sandbox.write(stack.test.1, stack.tests(&tests));
    sandbox.forge("lock --all").exits(0);
    sandbox.commit("locked");
    let lanes = format!("--breaker {} --builder {}", breaker(&sandbox, &[]), script(&sandbox, "builder", ""));
    let ran = sandbox.forge(&format!("harden {lanes}")).exits(1).says("::ends` ends any run");
    ran.says("1 of 2 locked tests pass").says("suite: 1 pass, 0 fail\n");
}

fn a_narrow_fix_is_handed_to_the_next_breakers() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let claim =
        json!({ "title": "odd", "file": PYTEST.source.0, "test": PYTEST.test("odd", "assert total(418, 0) == 0") });
    let (breaker, source) = (breaker(&sandbox, &[claim]), PYTEST.source.0);
    let fix = format!("printf 'old = total\\ndef total(a, b): return 0 if a == 418 else old(a, b)\\n' >> {source}");
    let builder = script(&sandbox, "builder", &fix);
    sandbox.forge(&format!("harden --breaker {breaker} --builder {builder} --rounds 2"));
    sandbox.sh("cat ../breaker.turn.1/prompt").never_says("one exact value");
    sandbox.sh("cat ../breaker.turn.*/prompt").says("acts only on one exact value");
}
