//! Stores that earlier releases and earlier sealing rules wrote; `tests/released/README.md` describes the fixture.

use super::store::{CONFTEST, approve, pytest_project};
use super::*;
use crate::support::{Tool, repository, trials};
use forge_lock::store::{PartKind, Record};
use std::sync::Arc;

pub fn trials() -> Vec<Trial> {
    let released = trials![&[Tool::Ssh];
        format_1_is_judged_as_it_is, the_upgrade_needs_no_approval_and_keeps_everything, the_upgrade_carries_no_edit_through,
        the_upgrade_can_be_killed, adapters_that_format_1_renewed_after_locking_raise_no_alarm, an_approval_and_the_upgrade_can_be_squashed, an_open_branch_in_format_1_merges_after_the_upgrade,
    ];
    let old_adapters = trials![&[Tool::Ssh, Tool::Python, Tool::Node]; the_adapters_of_format_1_still_verify];
    released
        .into_iter()
        .chain(old_adapters)
        .chain(trials![&[]; a_new_revision_raises_no_alarm_and_reaches_old_locks])
        .collect()
}

const PROJECTS: [&str; 9] = ["cargo", "pytest", "jest", "vitest", "mocha", "node-test", "go", "rspec", "minitest"];

/// In each project the test has 3702, its helper 1235, its fixture 77, and its data file 9876.
const SEALED_NUMBERS: [&str; 4] = ["3702", "1235", "77", "9876"];

fn released() -> Sandbox {
    let sandbox = Sandbox::new();
    let bundle = repository().join("cargo-forge/tests/released/format-1.bundle");
    sandbox.sh(&format!("rm -rf .git && git clone -q -b main '{}' .", bundle.display())).exits(0);
    sandbox
}

fn edit_all(sandbox: &Sandbox, number: &str) {
    sandbox
        .sh(&format!("git grep -lw {number} -- {} | xargs sed -i 's/\\b{number}\\b/42/'", PROJECTS.join(" ")))
        .exits(0);
}

fn stops_every_edit(sandbox: &Sandbox, check: &str) {
    for number in SEALED_NUMBERS {
        edit_all(sandbox, number);
        let report = sandbox.forge(&format!("{check} --format json")).exits(3).json();
        for project in PROJECTS {
            let is_about_it = |finding: &&serde_json::Value| {
                finding["place"]["file"].as_str().unwrap().starts_with(project) && finding["exit_code"] == 3
            };
            let finding = report["findings"].as_array().unwrap().iter().find(is_about_it);
            assert!(
                finding.is_some_and(|it| it["diff"].as_str().is_some_and(|diff| diff.contains(number))),
                "{project} {number}: {report:#}"
            );
        }
        sandbox.sh("cargo-forge restore && git diff --exit-code").exits(0);
    }
}

fn shows_everything(sandbox: &Sandbox) {
    sandbox
        .forge("status")
        .exits(0)
        .says("20 locked tests")
        .says("known to fail: next release")
        .says("disputed: rounds wrongly");
}

fn format_1_is_judged_as_it_is() {
    let sandbox = released();
    shows_everything(&sandbox);
    sandbox.forge("check --base locked").exits(0).says("signed by owner@example.com");
    stops_every_edit(&sandbox, "check");
    sandbox.sh("git rm -q .forge/decisions/approve*.sig && cargo-forge check --base locked").exits(3);
    sandbox.sh("git reset -q --hard && cargo-forge lock --all").exits(2).says("run `cargo forge init`");
}

fn adapters_that_format_1_renewed_after_locking_raise_no_alarm() {
    let sandbox = released();
    let earlier = "echo 'EARLIER = 1' >> .forge/pytest/forge_pytest.py && echo 'const EARLIER: u8 = 1;' >> .forge/adapters/cargo/forge-lock/src/lib.rs";
    let rewrite = "grep -v '^read.*\\.forge/' $record > ../new && rm $record && mv ../new ${record%.*.lock}.$(sha256sum ../new | cut -c-32).lock";
    sandbox.sh(&format!("{earlier} && for record in .forge/locks/*cargo-settings* .forge/locks/*pytest-settings*; do {rewrite}; done")).exits(0);
    sandbox.commit("locked with earlier adapters");
    sandbox.sh("git checkout -q HEAD~ -- .forge/pytest .forge/adapters && cargo-forge check").exits(0);
    sandbox.sh("echo 'OTHER = 1' >> .forge/pytest/forge_pytest.py && cargo-forge check").exits(3);
}

fn the_adapters_of_format_1_still_verify() {
    released().forge("verify pytest node-test").exits(0).says("1 known to fail");
}

fn the_upgrade_needs_no_approval_and_keeps_everything() {
    let sandbox = released();
    let said = sandbox.forge("init").exits(0).says("upgraded the locks on 20 tests");
    said.says("copied pytest/tests/account.json")
        .says("copied pytest/tests/vault.txt")
        .never_says("copied pytest/tests/data");
    sandbox
        .sh("test -e .forge/text || grep -rl 'forge-lock 1' .forge/locks || git diff --name-only | grep decisions")
        .fails();
    shows_everything(&sandbox);
    as_in_ci(&sandbox, "check --base HEAD~").exits(0);
    sandbox.forge("check --base locked").exits(0);
    sandbox.forge("init").exits(0).says("nothing to change");
    stops_every_edit(&sandbox, "check --base origin/main");
    sandbox.sh("git rm -rq .forge && git checkout -q origin/main -- .forge && cargo-forge check --base HEAD").exits(3);
}

fn the_upgrade_carries_no_edit_through() {
    let sandbox = released();
    edit_all(&sandbox, "1235");
    sandbox.write("pytest/conftest.py", sandbox.read("pytest/conftest.py") + "\n# A remark.\n");
    sandbox.commit("edited");
    sandbox.forge("init").exits(0);
    as_in_ci(&sandbox, "check --base origin/main").exits(3).says("+    return 42").never_says("trust/");
}

fn the_upgrade_can_be_killed() {
    let sandbox = released();
    let state = "$(ls .forge/locks .forge/text 2>&1 | cksum)";
    for _ in 0..6 {
        let changed = format!("while kill -0 $! 2>/dev/null && [ \"{state}\" = \"$before\" ]; do :; done");
        sandbox.sh(&format!("before={state}; cargo-forge init >/dev/null & {changed}; kill -9 $! 2>/dev/null; wait"));
        // The adapters are several files, and only whole ones count.
        sandbox
            .forge("status")
            .says("20 locked tests")
            .never_says("trust/")
            .never_says("store/")
            .never_says("lock/test");
    }
    sandbox.sh("cargo-forge init && ! test -e .forge/text").exits(0);
    shows_everything(&sandbox);
}

fn an_open_branch_in_format_1_merges_after_the_upgrade() {
    let sandbox = released();
    sandbox.sh("git checkout -qb upgraded locked && cargo-forge init && git add -A && git commit -qm upgrade").exits(0);
    sandbox.sh("git merge -q --no-edit -X no-renames main && cargo-forge check --base HEAD~").exits(0);
    sandbox.forge("init").exits(0);
    shows_everything(&sandbox);
}

fn an_approval_and_the_upgrade_can_be_squashed() {
    let sandbox = released();
    let squash =
        "git checkout -qb work && git branch -f main locked && git remote remove origin && git reset -q locked";
    sandbox.sh(&format!("{squash} && cargo-forge init")).exits(0);
    sandbox.commit("squashed");
    sandbox.sh("git clone -q \"file://$PWD\" ../clone && cargo-forge -C ../clone check --base locked").exits(0);
}

fn a_new_revision_raises_no_alarm_and_reaches_old_locks() {
    let sandbox = pytest_project(&[
        ("go/go.mod", "module shop\n"),
        ("go/shop_test.go", "package shop\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {}\n"),
    ]);
    sandbox.sh("PATH=$(dirname $(command -v git)) $(command -v cargo-forge) lock go").exits(0);
    // Python's earlier rules had another parser, and did not seal fixtures.
    let store = Store::load(&sandbox.root).unwrap();
    let older = store.records.values().filter(|stored| stored.record.stack == "pytest").map(|stored| {
        let mut record = Record { revision: stored.record.revision - 1, ..Record::clone(&stored.record) };
        let parts = record.parts.clone();
        record.locks.iter_mut().for_each(|lock| lock.parts.retain(|index| parts[*index].kind != PartKind::Support));
        record
            .parts
            .iter_mut()
            .for_each(|part| Arc::make_mut(part).digest = forge_lock::Digest::of(part.digest.to_bytes()).short());
        std::fs::remove_file(sandbox.root.join(".forge/locks").join(&stored.name)).unwrap();
        record
    });
    write_records(&sandbox, older.collect());
    as_in_ci(&sandbox, "check").exits(0);
    sandbox.sh("git tag -f base && echo '# A remark.' >> tests/test_one.py && cargo-forge check").exits(0);
    sandbox.replace(CONFTEST, "5", "6");
    as_in_ci(&sandbox, "check").exits(3).says("+    return 6");
    sandbox.forge("init").exits(0).says("upgraded the locks on 2 tests");
    as_in_ci(&sandbox, "check --base base").exits(3).says("+    return 6").never_says("trust/");
    approve(&sandbox);
    as_in_ci(&sandbox, "check --base base --accept-unsigned").exits(0);
}
