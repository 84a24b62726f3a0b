use super::fixture::PYTEST;
use crate::support::{Tool, trials};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python]; only_a_test_that_shows_a_bug_is_locked, a_pass_rate_serves_a_random_subject, failures_that_read_alike_wherever_they_arise_are_told_apart_by_name]
}

fn only_a_test_that_shows_a_bug_is_locked() {
    let sandbox = PYTEST.project("");
    let tests = [
        ("real", "assert total(1234, 3) == 3702"),
        ("passes", "assert total(0, 0) == 0"),
        ("constant", "total(1, 1)\n    wanted = 2\n    assert wanted == 3"),
        ("mocked", "from unittest import mock\n    fake = mock.Mock(return_value=1)\n    assert fake(2, 3) == 6"),
        ("import_error", "import no_such_module\n    assert total(1, 1) == no_such_module.x"),
    ];
    sandbox.write(
        "tests/test_new.py",
        tests.iter().fold("from shop import total\n".to_owned(), |text, (name, body)| {
            format!("{text}\n\ndef test_{name}():\n    {body}\n")
        }),
    );
    let report = sandbox.forge("prove tests/test_new.py --format json").exits(1).json();
    assert_eq!(
        (&report["locked"], report["refused"].as_array().unwrap().len()),
        (&serde_json::json!(["tests/test_new.py::test_real"]), 4)
    );
    sandbox.forge("verify").exits(1).says("1 failed");
    sandbox.write("tests/test_copy.py", PYTEST.test("copy", "assert total(1234, 3) == 3702"));
    sandbox.forge("prove tests/test_copy.py").exits(1).says("duplicate of tests/test_new.py::test_real");
}

fn a_pass_rate_serves_a_random_subject() {
    let sandbox = PYTEST.project("[harden]\nsandbox = false\n");
    // It is right on every second call.
    let counter = sandbox.outside().join("calls");
    sandbox.write("shop.py", format!("def total(price, count):\n    with open({counter:?}, 'a') as calls:\n        calls.write('.')\n        return calls.tell() % 2\n"));
    sandbox.write("tests/test_new.py", PYTEST.test("new", "assert total(1, 1) == 1"));
    sandbox.forge("prove tests/test_new.py --repeat 2 --pass-rate 0.5").exits(1).says("it passes");
    sandbox.sh("printf . >> ../calls && cargo-forge prove tests/test_new.py --repeat 2").exits(1).says("flaky");
    sandbox.forge("prove tests/test_new.py --repeat 2 --pass-rate 0.9").exits(0).says("passed 1 of 2 runs");
}

fn failures_that_read_alike_wherever_they_arise_are_told_apart_by_name() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let names = ["on_price", "on_count", "on_count_2"];
    let failures = [
        ("hang", "the call did not finish", 2),
        ("std", "panicked at /rustc/0/library/core/src/str.rs", 2),
        ("plain", "overflow", 1),
    ];
    for (kind, message, distinct) in failures {
        sandbox.write("shop.py", format!("def total(price, count):\n    raise ValueError({message:?})\n"));
        let tests = names.map(|name| format!("\n\ndef test_{name}():\n    assert total(1, 1) == 1\n"));
        let file = format!("tests/test_{kind}.py");
        sandbox.write(&file, format!("from shop import total\n{}", tests.concat()));
        let report = sandbox.forge(&format!("prove {file} --format json")).exits(1).says("duplicate").json();
        let proven: Vec<String> = names[..distinct].iter().map(|name| format!("{file}::test_{name}")).collect();
        assert_eq!(report["locked"], serde_json::json!(proven), "{kind}");
        sandbox.sh(&format!("rm -r {file} .forge/locks \"$XDG_STATE_HOME\"/*")).exits(0);
    }
}
