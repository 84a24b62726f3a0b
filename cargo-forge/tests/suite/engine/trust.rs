use super::*;
use crate::support::trials;
use cargo_forge::internals::locks::{LockRef, decision_path};
use forge_lock::store::{Decision, DecisionKind, Record};

pub fn trials() -> Vec<Trial> {
    trials![&[];
        an_uncommitted_lock_cannot_be_recorded_again, deleting_the_store_is_tampering, a_bad_ref_or_a_shallow_clone_cannot_be_judged,
        staged_judges_the_index, everyday_git_raises_no_alarm, a_stash_that_leaves_its_lock_behind_raises_no_alarm,
        neighbouring_locks_merge_without_conflict, a_decision_written_by_hand_counts_for_nothing, a_forged_move_is_refused,
        a_change_cannot_loosen_its_own_policy, a_lock_that_the_base_gained_later_cannot_be_released_unseen, a_record_cannot_be_swapped_for_a_twin,
        the_store_cannot_be_disguised, a_store_in_a_subfolder_is_held_to_its_base, discarding_a_move_raises_no_alarm, approving_then_moving_is_accepted, branches_that_each_approve_merge_and_can_be_pruned, a_lock_added_to_the_base_later_does_not_bind,
    ]
}

fn an_uncommitted_lock_cannot_be_recorded_again() {
    for prepare in ["true", "rm -rf .git"] {
        let sandbox = wired();
        sandbox.sh(&format!("{prepare} && cargo-forge lock tests")).exits(0);
        weaken(&sandbox);
        sandbox.sh("rm -rf .forge && cargo-forge init && cargo-forge lock tests").exits(3);
        sandbox.forge("check").exits(3).says("left the store");
        sandbox.forge("restore").exits(0);
        assert_eq!(sandbox.read(TESTS), TEST_TEXT);
    }
}

fn deleting_the_store_is_tampering() {
    let sandbox = locked();
    sandbox.sh("rm -rf .forge && cargo-forge check").exits(3);
    as_in_ci(&sandbox, "verify --base base --accept-unsigned").exits(3).says("left the store since base");
}

fn a_bad_ref_or_a_shallow_clone_cannot_be_judged() {
    let sandbox = locked();
    sandbox.forge("check --base nowhere").exits(2).says("not a commit");
    sandbox.forge("check --base=--all").exits(2);
    sandbox.sh("git branch earlier && git commit -q --allow-empty -m later").exits(0);
    let clone = "git clone -q --depth 1 --no-single-branch \"file://$PWD\" ../shallow && cd ../shallow";
    sandbox.sh(&format!("{clone} && cargo-forge verify --base origin/earlier")).exits(2).says("fetch-depth: 0");
}

fn staged_judges_the_index() {
    let sandbox = locked();
    weaken(&sandbox);
    sandbox.forge("check --staged").exits(0);
    sandbox.sh("git add -A").exits(0);
    sandbox.write(TESTS, TEST_TEXT);
    sandbox.forge("check").exits(0);
    sandbox.forge("check --staged").exits(3);
    sandbox.sh("git add -A && git rm -rq --cached .forge/locks && cargo-forge check --staged").exits(3);
}

fn everyday_git_raises_no_alarm() {
    let sandbox = wired();
    let steps = [
        "git checkout -qb work && cargo-forge lock tests",
        "git stash -qu",
        "git stash pop -q",
        "git add -A && git commit -qm locked && git checkout -q main",
        "echo // >> src/lib.rs && git commit -qam elsewhere",
        "git checkout -q work && git rebase -q main",
        "git checkout -q main && git merge -q --no-ff --no-commit work",
        "git merge --abort",
        "git worktree add -q ../linked work && cd ../linked",
        "git clone -q -b work -c core.autocrlf=true . ../clone && cd ../clone",
    ];
    for step in steps {
        sandbox.sh(&format!("{step} && cargo-forge check")).exits(0);
    }
}

fn a_stash_that_leaves_its_lock_behind_raises_no_alarm() {
    let sandbox = wired();
    sandbox.replace(TESTS, ", 83", ", 84");
    sandbox.sh("cargo-forge lock tests && git stash -q && cargo-forge check").exits(0).says("in a stash");
    weaken(&sandbox);
    sandbox.forge("check").exits(3);
}

fn neighbouring_locks_merge_without_conflict() {
    let sandbox = wired();
    for (branch, test) in [("one", FIRST), ("two", SECOND)] {
        sandbox.sh(&format!("git checkout -qb {branch} main && cargo-forge lock {test}")).exits(0);
        sandbox.commit(branch);
    }
    sandbox.sh("git merge -q --no-edit one && cargo-forge check --base one").exits(0).says("2 locked tests");
}

fn held(sandbox: &Sandbox, id: &str) -> LockRef {
    Store::load(&sandbox.root).unwrap().locks().find(|held| held.id() == id).unwrap()
}

fn forge_decision(sandbox: &Sandbox, kind: DecisionKind, successor: Option<LockRef>) {
    let successor = successor.map(|next| Box::new(next.subject()));
    let subject = forge_lock::store::Subject { successor, ..held(sandbox, FIRST).subject() };
    let (name, text) =
        Decision { kind, reason: "trust me".into(), subjects: vec![subject], ..Decision::default() }.render();
    sandbox.write(&decision_path(&name), text);
}

fn a_decision_written_by_hand_counts_for_nothing() {
    for kind in [DecisionKind::Unlock, DecisionKind::KnownFailure, DecisionKind::Approve] {
        let sandbox = locked();
        forge_decision(&sandbox, kind, None);
        sandbox.forge("check").exits(3).says("is not approved");
        as_in_ci(&sandbox, "check --base base").exits(3).says("--accept-unsigned");
        sandbox.sh("cargo-forge restore --base base && git diff --exit-code base").exits(0);
    }
}

fn a_forged_move_is_refused() {
    for target in [SECOND, FIRST] {
        let sandbox = locked();
        forge_decision(&sandbox, DecisionKind::Move, Some(held(&sandbox, target)));
        as_in_ci(&sandbox, "check --base base --accept-unsigned").exits(3).says("cannot be shown to ask as much");
    }
}

fn a_change_cannot_loosen_its_own_policy() {
    let sandbox = locked();
    sandbox.write(".forge/config.toml", "[audit]\nignore = [\"src\"]\n");
    sandbox.replace("src/lib.rs", "    cents", "    if cents == 1000 {\n        return 83;\n    }\n    cents");
    as_in_ci(&sandbox, "audit --base base").exits(3);
    sandbox.forge("check --base base").exits(3).says("loosened");
}

fn a_lock_added_to_the_base_later_does_not_bind() {
    let sandbox = locked();
    sandbox.sh("git checkout -qb work HEAD~ && cargo-forge check --base main").exits(0);
}

fn a_lock_that_the_base_gained_later_cannot_be_released_unseen() {
    let sandbox = locked();
    forge_decision(&sandbox, DecisionKind::Unlock, None);
    sandbox.sh("git checkout -qb work HEAD~").exits(0);
    as_in_ci(&sandbox, "check --base main").exits(3).says("is not approved");
}

fn a_record_cannot_be_swapped_for_a_twin() {
    let sandbox = locked();
    let old = held(&sandbox, FIRST).stored;
    // Neither as a record of its own, nor as an upgrade that has lost the helper.
    for was in ["", &old.name] {
        let mut twin = Record { was: was.into(), sources: Vec::new(), ..Record::clone(&old.record) };
        twin.common.retain(|index| was.is_empty() || old.record.parts[*index].name != "fn rate");
        write_records(&sandbox, vec![twin]);
        sandbox.sh(&format!("rm .forge/locks/{}", old.name)).exits(0);
        as_in_ci(&sandbox, "check --base base").exits(3).says("left the store");
        sandbox.sh("git reset -q --hard base").exits(0);
    }
}

fn the_store_cannot_be_disguised() {
    let sandbox = locked();
    sandbox.sh("git mv .forge/locks .forge/real && ln -s real .forge/locks").exits(0);
    as_in_ci(&sandbox, "check --base base").exits(3).says("is a symlink");

    sandbox.sh("git reset -q --hard base").exits(0);
    forge_decision(&sandbox, DecisionKind::Unlock, None);
    sandbox.sh("cd .forge/decisions && mkdir old && mv *.txt old").exits(0);
    as_in_ci(&sandbox, "check --base base").exits(0);
    sandbox.sh("mv .forge/decisions/old/* .forge/decisions").exits(0);
    as_in_ci(&sandbox, "check --base HEAD~").exits(3).says("is not approved");
}

fn a_store_in_a_subfolder_is_held_to_its_base() {
    let sandbox = locked();
    sandbox.write("tests/.forge/config.toml", "");
    as_in_ci(&sandbox, "-C tests check --base base").exits(3).says("has taken over");
    sandbox.sh("git reset -q --hard base && mkdir 'my svc' && git mv .forge Cargo.toml src tests my*").exits(0);
    sandbox.commit("moved");
    sandbox
        .sh("cargo-forge -C my* install git pre-commit github && test -f .pre-commit-config.yaml -a -d .github")
        .exits(0);
    sandbox.sh("git worktree add -q ../linked && cd ../linked && sed -i s/83/82/ my*/tests/money.rs && git commit -am weaker").fails().says("rounds_up");
    sandbox.sh("mv my*/.forge . && rm -r .forge/locks && cargo-forge -C my* check --base HEAD").exits(3);
}

fn discarding_a_move_raises_no_alarm() {
    let sandbox = locked();
    sandbox.sh("git mv tests/money.rs tests/tax.rs && cargo-forge lock && git reset -q --hard && git clean -qfd && cargo-forge check").exits(0);
}

fn approving_then_moving_is_accepted() {
    let sandbox = locked();
    weaken(&sandbox);
    sandbox.at_terminal("approve --yes", "").exits(0);
    sandbox.sh("git mv tests/money.rs tests/tax.rs && cargo-forge lock && cargo-forge lock --prune").exits(0);
    as_in_ci(&sandbox, "check --base base --accept-unsigned").exits(0);
}

fn branches_that_each_approve_merge_and_can_be_pruned() {
    let sandbox = locked();
    for (branch, from, to) in [("one", ", 83", ", 82"), ("two", "tax(0,", "tax(1,")] {
        sandbox.sh(&format!("git checkout -qb {branch} main")).exits(0);
        sandbox.replace(TESTS, from, to);
        sandbox.at_terminal("approve --yes", "").exits(0);
        sandbox.commit(branch);
    }
    sandbox.sh("git merge -q --no-edit one && git mv tests/money.rs tests/tax.rs && cargo-forge lock").exits(0);
    sandbox.sh("git mv tests/tax.rs tests/money.rs && cargo-forge lock").exits(0);
    sandbox.write("tests/spare.rs", TEST_TEXT);
    sandbox.forge("lock tests/spare.rs").exits(0);
    sandbox.at_terminal("unlock tests/spare.rs --reason spare", "").exits(0);
    sandbox.forge("lock --prune").exits(0).says("pruned 2 files");
    as_in_ci(&sandbox, "check --base main --accept-unsigned").exits(0).says("2 locked tests");
    sandbox.sh(&format!("rm {TESTS} && cargo-forge restore && git diff --exit-code")).exits(0);
}
