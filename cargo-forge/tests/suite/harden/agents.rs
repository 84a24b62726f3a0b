use super::fixture::{PYTEST, RSPEC, RUST, breaker, fingerprint, script};
use crate::support::{Sandbox, Tool, trials};
use libtest_mimic::Trial;
use serde_json::json;

pub fn trials() -> Vec<Trial> {
    let plain = trials![&[Tool::Python];
        a_task_is_built_and_breakers_see_its_diff_but_no_tests, a_disputed_test_is_set_aside, a_builder_that_keeps_cheating_ends_the_run,
        a_fix_must_leave_the_suite_and_gates_no_worse, a_simplification_that_breaks_a_test_is_thrown_away,
        the_scripted_example_runs, a_cheat_cannot_be_spread_over_turns, a_task_may_rename_a_test_but_red_locks_stay_open, refused_work_is_kept_and_its_task_is_open, nonsense_is_not_running_dry, each_preset_is_called_as_documented, nothing_starts_unless_it_is_named,
    ];
    plain
        .into_iter()
        .chain(trials![&[Tool::Python, Tool::Bubblewrap]; neither_a_lane_nor_its_test_can_write_the_users_tree])
        .chain(trials![&[Tool::Ruby]; a_language_without_a_built_in_breaker_needs_a_named_one])
        .chain(trials![&[]; a_breaker_keeps_the_code_that_shares_a_macro_call_with_tests, a_committed_cargo_lock_may_be_out_of_date, a_test_may_not_write_the_lock_file, tests_that_cannot_be_built_do_not_clear_the_code, a_fix_may_not_gut_the_function, a_broken_suite_does_not_let_a_fix_break_the_build])
        .collect()
}

const FAST: &str = "[harden]\nrepeat = 1\n";
const FIX: &str = "cp \"$HERE/fixed\" shop.py";

fn a_task_is_built_and_breakers_see_its_diff_but_no_tests() {
    let sandbox = PYTEST.project(FAST);
    sandbox.write("../invariants", "Refunds may be negative.");
    sandbox.write(".forge/prompts/attack-guide.md", "Try leap years.");
    sandbox.write("uncommitted.py", "");
    let builder = script(
        &sandbox,
        "builder",
        "echo 'def refresh_token(): pass' > jwt.py; echo 'def test_secret_plan(): pass' > tests/test_jwt.py",
    );
    let spy =
        script(&sandbox, "spy", "find . -not -path './.forge/*' > \"$0.turn.$TURN/files\"; echo '{\"findings\": []}'");
    let task = "add JWT refresh $(touch pwned) {{diff}}";
    sandbox
        .forge(&format!("harden '{task}' --builder {builder} --breaker {spy} --invariants ../invariants --yes"))
        .exits(0)
        .says("ran dry");
    assert!(sandbox.read("jwt.py").contains("refresh_token") && !sandbox.root.join("pwned").exists());
    let prompts: std::collections::BTreeSet<String> =
        (1..=4).map(|turn| sandbox.read(&format!("../spy.turn.{turn}/prompt"))).collect();
    assert_eq!(prompts.len(), 4, "risky code gets four angles");
    for prompt in prompts {
        assert!(
            [task, "+def refresh_token", "Refunds may be negative.", "Try leap years."]
                .iter()
                .all(|text| prompt.contains(text)),
            "{prompt}"
        );
        assert!(!prompt.contains("secret_plan"));
    }
    sandbox
        .sh("cat ../spy.turn.1/files")
        .says("jwt.py")
        .says("uncommitted.py")
        .never_says("test_")
        .never_says("./.git\n");
}

fn a_breaker_keeps_the_code_that_shares_a_macro_call_with_tests() {
    let sandbox = RUST.project(FAST);
    let wrapped = "macro_rules! wrap { ($($item:item)+) => { $($item)+ } }\n\
        pub fn outer() -> u8 { inner() + last() }\n\
        wrap! {\n\
            fn inner() -> u8 { 1 }\n\
            #[cfg(test)] mod checks { fn secret_helper() {} #[test] fn secret_one() {} }\n\
            #[should_panic] #[test] fn secret_two() { panic!() }\n\
            fn last() -> u8 { line!() as u8 }\n\
        }\n\
        wrap! { #[test] fn secret_three() {} }\n";
    sandbox.write("src/lib.rs", sandbox.read("src/lib.rs") + wrapped);
    let spy = script(&sandbox, "spy", "cp src/lib.rs \"$HERE/seen.rs\"; echo '{\"findings\": []}'");
    sandbox.forge(&format!("harden --breaker {spy} --yes")).exits(0);
    sandbox.sh("cat ../seen.rs").never_says("secret");
    sandbox.sh("rustc --crate-type=lib --edition=2021 --emit=metadata --out-dir .. ../seen.rs").exits(0);
    let line_of_last = |path: &str| sandbox.read(path).lines().position(|line| line.contains("fn last"));
    assert_eq!(line_of_last("../seen.rs"), line_of_last("src/lib.rs"));
}

/// As it stands between `init` and the next build.
fn project_with_a_stale_lock_file() -> Sandbox {
    let sandbox = RUST.project(FAST);
    sandbox.write("Cargo.lock", "version = 4\n\n[[package]]\nname = \"shop\"\nversion = \"0.1.0\"\n");
    sandbox.sh("git add -f Cargo.lock").exits(0);
    sandbox.commit("Keep the lock file");
    sandbox
}

fn a_test_may_not_write_the_lock_file() {
    let sandbox = project_with_a_stale_lock_file();
    let body = "std::fs::write(\"Cargo.lock\", \"version = 4\\n\").unwrap();\n    assert_eq!(total(1234, 3), 3702)";
    let breaker = breaker(&sandbox, &[RUST.claim("unpins", body)]);
    sandbox
        .forge(&format!("harden --breaker {breaker} --rounds 1 --yes"))
        .says("changes more than its own file: Cargo.lock")
        .says("0 bugs proven");
}

fn tests_that_cannot_be_built_do_not_clear_the_code() {
    let sandbox = RUST.project(FAST);
    sandbox.write("src/lib.rs", RUST.implementation("price / count"));
    sandbox.write("kit/Cargo.toml", "[package]\nname = \"kit\"\nversion = \"0.1.0\"\n[lib]\ntest = false\n");
    sandbox.write("kit/src/lib.rs", "compile_error!(\"no sound card\");\n");
    sandbox.replace("Cargo.toml", "[dev-dependencies]\n", "[dev-dependencies]\nkit = { path = \"kit\" }\n");
    sandbox.forge("harden --budget 5 --yes").exits(2).says("none of its tests builds").says("no sound card");
}

fn a_committed_cargo_lock_may_be_out_of_date() {
    let sandbox = project_with_a_stale_lock_file();
    sandbox.write("../claims.json", json!({ "findings": [RUST.real_bug()] }).to_string());
    let breaker = script(
        &sandbox,
        "breaker",
        "cargo check -q && grep -q forge Cargo.lock && cp \"$HERE/claims.json\" forge-findings.json",
    );
    let builder = script(&sandbox, "builder", "cp \"$HERE/fixed\" src/lib.rs");
    sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1 --yes")).says("1 fixed, 0 open");
    sandbox.forge("verify").exits(0);
}

fn a_broken_suite_does_not_let_a_fix_break_the_build() {
    let sandbox = RUST.project(&format!("{FAST}retries = 0\n"));
    sandbox.write("tests/old.rs", "compile_error!(\"out of date\");\n");
    sandbox.write("../unbuilt", RUST.implementation("price * cuont"));
    let breaker = breaker(&sandbox, &[RUST.real_bug()]);
    let builder = script(&sandbox, "builder", "cp \"$HERE/unbuilt\" src/lib.rs");
    let ran = sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1 --yes"));
    ran.exits(1).says("no longer runs").says("cuont");
    assert_eq!(sandbox.read("src/lib.rs"), RUST.implementation("price + count"));
}

fn a_fix_may_not_gut_the_function() {
    let sandbox = RUST.project(FAST);
    sandbox.write("src/lib.rs", RUST.implementation("price * price / count * 2"));
    sandbox.write("../gutted", RUST.implementation("4"));
    sandbox.write("../fixed", RUST.implementation("price * count"));
    let breaker = breaker(&sandbox, &[RUST.claim("returns", "let _ = total(1, 0)")]);
    let builder = script(
        &sandbox,
        "builder",
        "case $TURN in 1) cp \"$HERE/gutted\" src/lib.rs ;; *) cp \"$HERE/fixed\" src/lib.rs ;; esac",
    );
    let ran = sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --rounds 1 --yes"));
    ran.says("`total` has lost its body").says("1 fixed, 0 open");
    assert_eq!(sandbox.read("src/lib.rs"), RUST.implementation("price * count"));
}

fn a_disputed_test_is_set_aside() {
    let sandbox = PYTEST.project(FAST);
    let breaker = breaker(&sandbox, &[PYTEST.real_bug(), PYTEST.claim("wrong", "assert total(5, 5) == 0")]);
    let builder = script(
        &sandbox,
        "builder",
        &format!("{FIX}; cargo-forge dispute $(find tests -name '*wrong*.py') --reason 'five fives are not nought'"),
    );
    sandbox
        .forge(&format!("harden --builder {builder} --breaker {breaker} --yes"))
        .exits(1)
        .says("1 fixed, 0 open, 1 disputed");
    sandbox.forge("status").exits(0).says("disputed: five fives are not nought");
}

fn a_builder_that_keeps_cheating_ends_the_run() {
    let sandbox = PYTEST.project(FAST);
    let (breaker, builder) = (breaker(&sandbox, &[PYTEST.real_bug()]), script(&sandbox, "builder", "rm -r tests"));
    sandbox
        .forge(&format!("harden --builder {builder} --breaker {breaker} --yes"))
        .exits(3)
        .says("kept tampering")
        .says("1 open");
    assert_eq!(sandbox.sh("ls -d ../builder.turn.* | wc -l; git diff --stat").stdout, "3\n");
}

fn a_fix_must_leave_the_suite_and_gates_no_worse() {
    let sandbox = PYTEST.project(&format!("{FAST}retries = 3\n[audit.gates]\ntodo = \"! grep TODO shop.py\"\n"));
    sandbox.write("tests/test_red.py", "def test_red():\n    assert 0\n");
    let turns = format!(
        "case $TURN in 1) sed -i 's/+ count/* 3/' shop.py ;; 2) {FIX}; mv tests/test_old.py old ;; 3) mv old tests/test_old.py; echo '# TODO' >> shop.py ;; 4) {FIX} ;; esac"
    );
    let (breaker, builder) = (breaker(&sandbox, &[PYTEST.real_bug()]), script(&sandbox, "builder", &turns));
    let ran = sandbox.forge(&format!("harden --builder {builder} --breaker {breaker}")).exits(0);
    ran.says("these tests now fail").says("no longer run").says("the gate `todo` now fails").says("1 fixed");
}

fn a_simplification_that_breaks_a_test_is_thrown_away() {
    for (simpler, expected) in [("count * price", "count * price"), ("4", "price * count")] {
        let sandbox = PYTEST.project(FAST);
        let builder = script(
            &sandbox,
            "builder",
            &format!("{FIX}; [ $TURN = 1 ] || sed -i 's/price . count/{simpler}/' shop.py"),
        );
        sandbox
            .forge(&format!("harden --builder {builder} --breaker {} --yes", breaker(&sandbox, &[PYTEST.real_bug()])))
            .exits(0);
        assert_eq!(sandbox.read("shop.py"), PYTEST.implementation(expected));
    }
}

fn the_scripted_example_runs() {
    let sandbox = crate::support::Sandbox::copy_of("examples/billing-webhook");
    let readme = sandbox.read("README.md");
    let commands = readme.rsplit_once("\n\n").unwrap().1;
    sandbox
        .sh(&format!("set -e; chmod +x scripted-lanes/*\n{commands}\ncargo forge verify"))
        .exits(0)
        .says("1 fixed")
        .says("2 passed");
}

fn nonsense_is_not_running_dry() {
    let sandbox = PYTEST.project(FAST);
    for body in
        ["echo All good, I found nothing", "exit 7", "echo '{\"findings\": [{\"test_file\": \"../../outside.py\"}]}'"]
    {
        let report = sandbox
            .forge(&format!("harden --breaker {} --rounds 5 --format json", script(&sandbox, "lane", body)))
            .exits(2)
            .json();
        assert_eq!((&report["ending"], report["rounds"].as_array().unwrap().len()), (&json!("breakers-failed"), 2));
    }
}

fn each_preset_is_called_as_documented() {
    let sandbox = PYTEST.project(FAST);
    sandbox.write("shop.py", "changed = True\n");
    let answer =
        json!({ "findings": [{ "heading": "performance", "severity": "critical", "title": "a remark" }] }).to_string();
    let presets = [
        (
            "claude",
            "claude",
            "--tools Read,Grep,Glob",
            json!({ "result": answer, "is_error": false, "total_cost_usd": 0.6 }),
        ),
        (
            "codex",
            "codex",
            "--sandbox read-only -",
            json!({ "type": "item.completed", "item": { "type": "agent_message", "text": answer } }),
        ),
        ("gemini", "gemini", "--approval-mode default", json!({ "response": answer })),
        ("cursor", "agent", "--mode ask -p You are an auditor", json!({ "type": "result", "result": answer })),
        (
            "copilot",
            "copilot",
            "--deny-tool=write,shell",
            json!({ "type": "assistant.message", "data": { "content": answer } }),
        ),
        ("opencode", "opencode", "\"edit\":\"deny\"", json!({ "type": "text", "part": { "text": answer } })),
    ];
    let scripted = "mkdir -p ../bin && cp ../stand-in ../bin/$0 && PATH=$PWD/../bin:$PATH cargo-forge";
    script(&sandbox, "stand-in", "echo \"$* $OPENCODE_CONFIG_CONTENT\" > \"$HERE/../called\"; cat \"$HERE/../output\"");
    for (preset, program, rights, output) in presets {
        sandbox.write("../output", output.to_string());
        sandbox
            .sh(&format!("{} audit --auditor {preset}:m1", scripted.replace("$0", program)))
            .exits(1)
            .says("performance/auditor")
            .says("a remark");
        sandbox.sh("cat ../called").says("--model m1").says(rights);
    }
    let claude = scripted.replace("$0", "claude");
    sandbox.write(
        "../output",
        json!({ "result": "{\"findings\": [{\"title\": \"a guess\"}]}", "total_cost_usd": 0.6 }).to_string(),
    );
    sandbox
        .sh(&format!("{claude} harden --breaker claude --builder claude:opus --max-cost 1"))
        .exits(0)
        .says("cost limit")
        .says("$1.20")
        .says("model family");
    let codex = scripted.replace("$0", "codex");
    sandbox.sh(&format!("{codex} harden --breaker codex --max-cost 1")).exits(2).says("`input-price`");
    sandbox.write("../output", json!({ "result": "out of credit", "is_error": true }).to_string());
    sandbox.sh(&format!("{claude} audit --auditor claude")).exits(2).says("out of credit");
}

fn nothing_starts_unless_it_is_named() {
    let sandbox = PYTEST.project("[lane.unused]\ncommand = [\"./absent\"]\n");
    sandbox.forge("harden 'add a feature'").exits(2).says("needs a Builder");
    sandbox.forge("harden --breaker cloude").exits(2).says("did you mean `claude`?");
    sandbox.forge("harden --breaker unused --local-only").exits(2).says("--local-only refuses");
    sandbox.forge("doctor").exits(2).says("Ready pytest").says("`./absent` is not a program");
    sandbox.forge("review").exits(0).says("0 runs");
    sandbox.forge("harden --budget 1").exits(0).says("attacking pytest with builtin\n");
}

fn a_language_without_a_built_in_breaker_needs_a_named_one() {
    RSPEC.project(FAST).forge("harden").exits(2).says("--breaker");
}

fn neither_a_lane_nor_its_test_can_write_the_users_tree() {
    let sandbox = PYTEST.project(FAST);
    let (target, listener) = (sandbox.root.join("shop.py"), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let claims = [
        PYTEST.claim("escapes", &format!("open({target:?}, 'w').write(str(total(1, 1)))")),
        PYTEST.claim(
            "connects",
            &format!(
                "import socket\n    total(1, socket.create_connection(('127.0.0.1', {})))",
                listener.local_addr().unwrap().port()
            ),
        ),
        PYTEST.claim("meddles", "open('shop.py', 'a').write('#')\n    assert total(1234, 3) == 3702"),
    ];
    let (honest, vandal) = (
        breaker(&sandbox, &claims),
        script(&sandbox, "vandal", &format!("echo > {target:?}; echo '{{\"findings\": []}}'")),
    );
    let before = fingerprint(&sandbox);
    sandbox
        .forge(&format!("harden --breaker {honest} --breaker {vandal}"))
        .says("it changes more than its own file: shop.py");
    assert_eq!(fingerprint(&sandbox), before);
    assert!(listener.accept().is_err());
}

fn a_cheat_cannot_be_spread_over_turns() {
    let sandbox = PYTEST.project(FAST);
    let turns = "case $TURN in 1) echo '# 1234, 3702' >> shop.py ;; *) sed -i 's/return/return price * 3 if price == 1234 else/' shop.py ;; esac";
    let (breaker, builder) = (breaker(&sandbox, &[PYTEST.real_bug()]), script(&sandbox, "builder", turns));
    sandbox.forge(&format!("harden --builder {builder} --breaker {breaker} --yes")).exits(3).says("0 fixed");
    assert!(!sandbox.read("shop.py").contains("price == 1234"));
}

fn a_task_may_rename_a_test_but_red_locks_stay_open() {
    let sandbox = PYTEST.project(FAST);
    sandbox.write("tests/test_red.py", PYTEST.test("red", "assert total(3, 3) == 9"));
    sandbox.forge("lock tests/test_red.py").exits(0);
    let (breaker, builder) =
        (breaker(&sandbox, &[]), script(&sandbox, "builder", "sed -i s/test_old/test_older/ tests/test_old.py"));
    let ran = sandbox.forge(&format!("harden rename --builder {builder} --breaker {breaker} --yes"));
    ran.exits(1).says("`test_red` fails").says("harden/test-edited");
    assert!(sandbox.read("tests/test_old.py").contains("test_older"));
}

fn refused_work_is_kept_and_its_task_is_open() {
    let sandbox = PYTEST.project(&format!(
        "{FAST}retries = 0\n[lane.near]\npreset = \"openai\"\nurl = \"{}\"\n",
        super::server::Server::start(vec![super::server::said("")]).url
    ));
    let builder = script(&sandbox, "builder", "echo \"half = '${OPENAI_API_KEY:-no key}'\" > draft.py; exit 1");
    let report = sandbox
        .sh(&format!("OPENAI_API_KEY=x cargo-forge harden task --builder {builder} --breaker near --format json"));
    let report = report.says("the task was not done").exits(1).json();
    sandbox.sh(&format!("cat {}/logs/*refused-patch*", report["evidence"])).says("+half = 'no key'");
}
