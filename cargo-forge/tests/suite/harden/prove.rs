use super::fixture::{self, Fixture, PYTEST};
use crate::support::{Ran, Sandbox, Tool, trials};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    let groups = [
        trials![&[Tool::Python];
            only_a_test_that_shows_a_bug_is_locked, a_pass_rate_serves_a_random_subject, two_bugs_are_two_findings_however_alike_they_fail,
            a_test_must_fail_alone_and_in_one_place, a_tests_own_mistake_proves_nothing, a_program_of_the_project_may_be_run_in_a_subprocess,
            a_hang_in_python_is_proven, a_slip_behind_the_code_or_a_subprocess_proves_nothing, layout_within_a_literal_makes_another_test,
            a_copy_honours_approvals_and_ignored_files_also_with_no_state_folder,
        ],
        trials![&[Tool::Python, Tool::Bubblewrap]; the_sandbox_is_never_why_a_test_is_proven, nor_is_a_limit_or_what_a_copy_lacks],
        trials![&[Tool::Node]; a_hang_in_javascript_is_proven, a_hang_under_node_test_is_proven, a_pending_promise_is_a_hang_and_a_misspelt_name_is_no_bug],
        trials![&[Tool::Ruby]; a_hang_in_ruby_is_proven],
    ];
    groups.into_iter().flatten().collect()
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

/// Puts each of `tests` through the gate, in one file. Returns the names of those that are proven, and the report.
fn prove(stack: &Fixture, sandbox: &Sandbox, tests: &[(&str, &str)]) -> (Vec<String>, Ran) {
    let file = stack.test.1.replace("old", "new");
    sandbox.write(&file, stack.tests(tests));
    let ran = sandbox.forge(&format!("prove {file} --format json"));
    let locked = ran.json()["locked"].to_string();
    let proven = tests.iter().map(|(name, _)| *name).filter(|name| locked.contains(&format!("{name}\"")));
    (proven.map(str::to_owned).collect(), ran)
}

fn two_bugs_are_two_findings_however_alike_they_fail() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    sandbox.write("shop.py", "def total(price, count):\n    raise ValueError('overflow')\n");
    let tests = [("price", "total(-1, 1)"), ("count", "total(1, -1)"), ("count_again", "total(1, -1)")];
    let (proven, ran) = prove(&PYTEST, &sandbox, &tests);
    assert_eq!(proven, ["price", "count"]);
    ran.exits(1).says("duplicate of tests/test_new.py::test_count");
}

fn a_test_must_fail_alone_and_in_one_place() {
    let sandbox = PYTEST.project("[harden]\nsandbox = false\n");
    let turns = format!(
        "with open({:?}, 'a') as runs:\n        runs.write('.')\n        odd = runs.tell() % 2",
        sandbox.outside().join("runs")
    );
    let tests = [
        ("pollutes", "random.polluted = True\n    assert total(2, 2) == 4"),
        ("follows", "assert total(2, 2) == 4 + hasattr(random, 'polluted')"),
        ("wanders", &format!("{turns}\n    assert odd or total(1, 1) == 1\n    assert total(3, 3) == 9")),
        ("has_an_id", "assert total(random.randrange(10**12), 0) == 0"),
    ];
    let (proven, ran) = prove(&PYTEST, &sandbox, &tests);
    assert_eq!(proven, ["has_an_id"]);
    ran.says("without other tests").says("fails in another place");
}

fn a_tests_own_mistake_proves_nothing() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let shop = "class Cart:\n    size = None\n\n\ndef total(price, count):\n    return Cart()\n\n\ndef load(path):\n    return open(path).read()\n";
    sandbox.write("shop.py", shop);
    let tests = [
        ("typo", "assert total(1, 1).szie == 0"),
        ("no_data", "import shop\n    assert shop.load('tests/data/rows.csv') == ''"),
        ("slips", "assert total(1, 1).size == {}['size']"),
        ("crashes_in_the_code", "import shop\n    shop.load(None)"),
        ("litters", "open('debug.log', 'w').close()\n    assert total(1, 1).size == 1"),
    ];
    assert_eq!(prove(&PYTEST, &sandbox, &tests).0, ["crashes_in_the_code", "litters"]);
}

fn a_program_of_the_project_may_be_run_in_a_subprocess() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    sandbox.write("double.py", "import sys\nprint(2 * int(sys.argv[1]))\n");
    let run = |words: &str| {
        format!("import subprocess, sys\n    assert subprocess.run([sys.executable, {words}]).returncode == 2")
    };
    let tests = [
        ("module", &*run("'-m', 'double', 'x'")),
        ("script", &run("'double.py', 'y'")),
        ("typo", &run("'-m', 'doubel'")),
    ];
    assert_eq!(prove(&PYTEST, &sandbox, &tests).0, ["module", "script"]);
    sandbox.write("double.py", "import sys\nsys.exit(2)\n");
    sandbox.forge("verify").exits(0).says("2 passed");
}

fn the_sandbox_is_never_why_a_test_is_proven() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let shop = "import os, socket\n\n\ndef total(port, path):\n    try:\n        path and open(os.path.expanduser(path), 'w').close()\n        \
                port and socket.create_connection(('127.0.0.1', port)).close()\n    except OSError:\n        return None\n    return 1\n";
    sandbox.write("shop.py", shop);
    let free_port =
        "import socket\n    with socket.create_server(('127.0.0.1', 0)) as own:\n        port = own.getsockname()[1]";
    let tests = [
        (
            "users_server",
            &*format!("total({0}, '')\n    assert total({0}, '') == 2", server.local_addr().unwrap().port()),
        ),
        ("closed_port", &format!("{free_port}\n    assert total(port, '') == 0")),
        ("own_server", &format!("{free_port}\n        assert total(port, '') == 2")),
        (
            "writes_at_home",
            "open(__import__('os').path.expanduser('~/cache'), 'w').close()\n    assert total(0, '~/cache') == 1",
        ),
    ];
    let (proven, ran) = prove(&PYTEST, &sandbox, &tests);
    assert_eq!(proven, ["closed_port", "own_server"]);
    ran.says("it tried to reach a server of this machine");
    assert!(!sandbox.outside().join("home/cache").exists());
}

/// `spin` is the body of a `total` that never returns, and `wait` a statement that never ends by itself.
fn a_hang(stack: &Fixture, spin: &str, wait: &str) {
    let sandbox = stack.project("[harden]\nrepeat = 2\ntest-time-limit = 8\n");
    sandbox.write(stack.source.0, stack.implementation(spin));
    let stuck = format!("{wait}\n    {}", stack.equal("total(2, 2)", "4"));
    let (proven, ran) = prove(stack, &sandbox, &[("hangs", &stack.equal("total(1, 3)", "3")), ("waits", &stuck)]);
    assert_eq!(proven, ["hangs"], "{}", ran.output());
    ran.says("it did not finish").says("stuck in its own loop or wait");
}

fn a_hang_in_python_is_proven() {
    a_hang(&PYTEST, "next(n for n in __import__('itertools').count() if n < 0)", "__import__('queue').Queue().get()");
}

fn a_hang_in_javascript_is_proven() {
    a_hang(&fixture::VITEST, "{ while (count) price++; }", "while (true);");
}

fn a_hang_under_node_test_is_proven() {
    a_hang(&fixture::NODE_TEST, "{ while (count) price++; }", "while (true);");
}

fn a_hang_in_ruby_is_proven() {
    a_hang(&fixture::RSPEC, "price += 1 while count", "sleep");
}

fn nor_is_a_limit_or_what_a_copy_lacks() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\ntest-memory-limit = 300\n");
    sandbox.write(".gitignore", ".env\n");
    sandbox.write(".env", "MODE=strict\n");
    sandbox.write("shop.py", "def total(work):\n    return work()\n");
    let tests = [
        (
            "moves",
            "import functools, os, tempfile\n    total(functools.partial(os.replace, tempfile.mkstemp()[1], 'out.txt'))",
        ),
        ("history", "import os\n    assert total(lambda: os.system('git rev-parse HEAD')) == 0"),
        ("settings", "import os\n    assert total(lambda: os.path.exists('.env'))"),
        ("key", "import os\n    assert total(lambda: os.environ.get('SHOP_API_KEY'))"),
        ("large", "import functools\n    total(functools.partial(bytearray, 350 << 20))"),
        ("runaway", "import functools\n    total(functools.partial(bytearray, 1 << 40))"),
    ];
    sandbox.write("tests/test_new.py", PYTEST.tests(&tests));
    let ran = sandbox.sh("SHOP_API_KEY=made-up-for-this-test cargo-forge prove tests/test_new.py").exits(1);
    let ran = ran.says("Proven tests/test_new.py::test_runaway").says("locked 1 test; turned away 5");
    ran.says("two devices").says("copies lack .env").says("whether SHOP_API_KEY is set").says("twice the memory");
}

fn a_slip_behind_the_code_or_a_subprocess_proves_nothing() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    sandbox.write("shop.py", "def total(visit):\n    return visit(1)\n");
    sandbox.write("tools/report.py", "import no_such_module\n");
    let run = |words: &str| {
        format!(
            "import subprocess, sys\n    done = subprocess.run([sys.executable, {words}], capture_output=True, text=True)\n    assert done.returncode == 0, done.stderr"
        )
    };
    let tests = [
        ("typo", "assert total(lambda item: itme) == 1"),
        ("lets_it_through", "def visit(item):\n        raise KeyError\n    assert total(visit) is None"),
        ("no_module", &run("'-m', 'report'")),
        ("no_script", &run("'report.py'")),
        ("bad_import", &run("'tools/report.py'")),
    ];
    assert_eq!(prove(&PYTEST, &sandbox, &tests).0, ["lets_it_through", "bad_import"]);
}

fn layout_within_a_literal_makes_another_test() {
    let sandbox = PYTEST.project("[harden]\nrepeat = 1\n");
    let tests = [
        ("indented", "assert total(\"\"\"a\n    b\"\"\", '') == ''"),
        ("blank", "assert total(\"\"\"a\n\nb\"\"\", '') == ''"),
        ("again", "\n    assert total(\"\"\"a\n\nb\"\"\", '') == ''"),
    ];
    assert_eq!(prove(&PYTEST, &sandbox, &tests).0, ["indented", "blank"]);
}

fn a_pending_promise_is_a_hang_and_a_misspelt_name_is_no_bug() {
    let stack = fixture::NODE_TEST;
    let sandbox = stack.project("[harden]\nrepeat = 1\n");
    sandbox.write(stack.source.0, stack.implementation("(count ? price + count : new Promise(() => {}))"));
    let tests = [
        ("pending", "return total(1, 0)"),
        ("after_it", "assert.equal(total(2, 2), 4)"),
        ("waits", "total(1, 1);\n  return new Promise(() => {})"),
        ("typo", "assert.throws(() => total(1, 1).toFxied(), RangeError)"),
        ("unwanted", "assert.doesNotThrow(() => totl(total(1, 1)))"),
        ("never_throws", "assert.throws(() => total(-1, 1), RangeError)"),
    ];
    let (proven, ran) = prove(&stack, &sandbox, &tests);
    assert_eq!(proven, ["pending", "never_throws"], "{}", ran.output());
}

fn a_copy_honours_approvals_and_ignored_files_also_with_no_state_folder() {
    let sandbox = PYTEST.project("");
    let closed = |script: &str| {
        sandbox.sh(&format!("touch ../closed && export XDG_STATE_HOME=$PWD/../closed/state && {script}"))
    };
    sandbox.write("tests/test_old.py", PYTEST.test("old", "assert total(0, 0) == 0 or open('tests/own.txt')"));
    closed("echo own.txt >> .git/info/exclude && echo 1 > tests/own.txt && cargo-forge lock tests/test_old.py")
        .exits(0);
    sandbox.commit("locked");
    sandbox.replace("tests/test_old.py", "total(0, 0)", "total(0, 1)");
    closed("script -qec 'cargo-forge approve --yes' /dev/null").exits(0);
    sandbox.write("tests/test_new.py", PYTEST.test("new", "assert total(1234, 3) == 3702 and open('tests/own.txt')"));
    closed("cargo-forge prove tests/test_new.py && cargo-forge check").exits(0).says("proved and locked 1 test");
}
