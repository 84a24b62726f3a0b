//! What is the same for every stack, measured on Rust tests.

use crate::support::Sandbox;
use crate::table::{Job, Table};
use cargo_forge::internals::platform::find_program;

const CHECK: &str = "cargo-forge check";
const LOCK: &str = "cargo-forge lock --all";
/// The binary with only git on its `PATH`, so that it starts no runner.
pub const WITHOUT_RUNNERS: &str = "mkdir -p ../bin && ln -sf \"$(command -v git)\" ../bin && \
    PATH=\"$PWD/../bin\" \"$(command -v cargo-forge)\"";
const NO_CACHE: &str = "rm -rf \"$XDG_STATE_HOME\"/*";
pub const FORGET: &str = "rm -rf .forge/locks \"$XDG_STATE_HOME\"/*";

pub fn project(files: usize, tests_per_file: usize) -> Sandbox {
    let manifest = "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    let library = "pub fn total(prices: &[u64], percent: u64) -> u64 {\n    prices.iter().sum::<u64>() * (100 - percent) / 100\n}\n";
    let sandbox = Sandbox::with_files(&[("Cargo.toml", manifest), ("src/lib.rs", library)]);
    for file in 0..files {
        let test = |test: usize| {
            format!(
                "\n#[test]\nfn discount_{test}_applies_to_the_whole_basket() {{\n    let prices = basket({test});\n    \
                 let discounted = total(&prices, 50);\n    assert_eq!(discounted, {}, \"half of basket {file}\");\n    \
                 assert!(discounted <= total(&prices, 0));\n}}\n",
                test + 50
            )
        };
        let helper = "use shop::total;\n\nfn basket(price: u64) -> Vec<u64> {\n    vec![price, price, 100]\n}\n";
        sandbox.write(
            &format!("tests/basket_{file}.rs"),
            helper.to_owned() + &(0..tests_per_file).map(test).collect::<String>(),
        );
    }
    sandbox.forge("init").exits(0);
    sandbox
}

pub fn locked(sandbox: Sandbox) -> Sandbox {
    sandbox.sh(LOCK).exits(0);
    sandbox.commit("locked");
    sandbox
}

fn peak_megabytes(job: Job<'_>) -> f64 {
    let meter = "import os, sys; print(os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)";
    let ran = job.sandbox.sh(&format!("{}\npython3 -S -c '{meter}' {}", job.prepare, job.command)).exits(0);
    ran.stdout.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0
}

/// `check` against hashing the test files, which is the least that a check by content must do.
pub fn measure_check(table: &mut Table) {
    let project = project(1_000, 10);
    project.write("tests/common/mod.rs", "pub const HALF: u64 = 50;\n");
    let use_the_helper =
        "sed -i 's/^use shop::total;/mod common;\\n&/; s/&prices, 50/\\&prices, common::HALF/' tests/basket_*.rs";
    project.sh(use_the_helper).exits(0);
    let project = locked(project);
    let (check, hash) = (Job::new(&project, CHECK), Job::new(&project, "sha256sum tests/*.rs"));
    table.time_closely("`check`, 10,000 locks in 1,000 files / `sha256sum`", check, hash, |base| base);
    table.row("`check`, the same, memory / 100 MB", "MB", peak_megabytes(check), 100.0, 100.0);
    for (name, edit) in [
        ("an edit of the implementation", "echo '// More.' >> src/lib.rs"),
        ("a comment in a test", "echo '// More.' >> tests/basket_7.rs"),
        ("a comment in a shared helper", "echo '// More.' >> tests/common/mod.rs"),
        ("touching every test", "touch tests/*.rs"),
        ("a version bump", "sed -i s/0.1.0/0.1.1/ Cargo.toml"),
    ] {
        // The turn that warms up is the first run after the edit.
        project.sh(edit).exits(0);
        table.time_closely(&format!("`check`, from the second run after {name} / `sha256sum`"), check, hash, |base| {
            base
        });
    }
    table.time("`check`, in a fresh clone / `sha256sum`", 7, check.after(NO_CACHE), hash, |base| 15.0 * base);
}

pub fn measure(table: &mut Table) {
    let usual = locked(project(1_000, 10));
    let check = Job::new(&usual, CHECK);
    check.sandbox.sh(CHECK).exits(0);
    let edit = serde_json::json!({ "file_path": usual.root.join("tests/basket_7.rs"), "old_string": "use shop::total;", "new_string": "use shop::total;\n#[test]\nfn more() {}" });
    usual.write(
        "../payload",
        serde_json::json!({ "hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": edit }).to_string(),
    );
    let hook = Job::new(&usual, "cargo-forge hook claude < ../payload");
    table.time("A hook's decision, 10,000 locks / `node -e 0`", 21, hook, Job::new(&usual, "node -e 0"), |base| {
        base / 2.0
    });
    let one_core = Job::new(&usual, "RAYON_NUM_THREADS=1 cargo-forge check");
    table.time(
        "`check`, with no cache / the same on one core",
        5,
        check.after(NO_CACHE),
        one_core.after(NO_CACHE),
        |base| 0.8 * base,
    );

    scaling(table, "10 times the files", project(10_000, 10), project(1_000, 10));
    scaling(table, "one file of 10,000 tests / 1,000", project(1, 10_000), project(1, 1_000));

    let small = locked(project(10, 10));
    small.replace("src/lib.rs", "100 - percent", "100 - percent.min(100)");
    match find_program("discipline") {
        Some(_) => table.time(
            "`check`, 100 locks / `discipline diff`",
            21,
            Job::new(&small, CHECK),
            Job::new(&small, "discipline diff"),
            |base| base,
        ),
        None => table.skip("`check`, 100 locks / `discipline diff`", "`cargo install discipline` first"),
    }
}

pub fn measure_audit(table: &mut Table) {
    audit(table, &locked(project(100, 10)), "1,000");
    audit(table, &locked(project(1_000, 10)), "10,000");
}

fn audit(table: &mut Table, project: &Sandbox, locks: &str) {
    let function = |number: usize| {
        format!(
            "/// Applies rule {number}.\npub fn rule_{number}(prices: &[u64], code: &str) -> Result<u64, String> {{\n    let sum: u64 = prices.iter().sum();\n    \
             if code == \"promo-{number}\" {{\n        return Ok(sum / 2);\n    }}\n    \
             let share = code.parse::<u64>().map_err(|error| format!(\"{{code}}: {{error}}\"))?;\n    Ok(sum.saturating_sub(share))\n}}\n\n"
        )
    };
    (0..10).for_each(|file| {
        project.write(&format!("src/rules_{file}.rs"), (0..10).map(|at| function(file * 10 + at)).collect::<String>())
    });
    project.sh("git add -N src").exits(0);
    let (ours, diff) = (Job::new(project, "cargo-forge audit"), Job::new(project, "git diff"));
    table.time(&format!("`audit`, 1,000 lines, {locks} locks / `git diff`"), 11, ours, diff, |base| {
        (5.0 * base).max(100.0)
    });
}

fn scaling(table: &mut Table, name: &str, large: Sandbox, small: Sandbox) {
    let mut compare = |command: &str, prepare: &str, runs: usize| {
        let [large, small] = [&large, &small].map(|sandbox| Job::new(sandbox, command).after(prepare));
        let name = format!("`{}`, {name}", command.split(' ').nth(1).unwrap());
        table.time(&name, runs, large, small, |base| 12.0 * base);
        let memory = peak_megabytes(small);
        table.row(&format!("{name}, memory"), "MB", peak_megabytes(large), memory, 12.0 * memory);
    };
    compare(LOCK, FORGET, 3);
    large.commit("locked");
    small.commit("locked");
    compare(CHECK, "", 7);
}
