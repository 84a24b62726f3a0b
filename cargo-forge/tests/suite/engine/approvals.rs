use super::*;
use crate::support::{Tool, trials};

pub fn trials() -> Vec<Trial> {
    let unsigned = trials![&[];
        deciding_needs_a_terminal, a_review_goes_cause_by_cause, an_unsigned_approval_needs_the_flag_and_survives_a_rebase,
        a_renamed_test_is_approved_in_one_step, a_dispute_changes_no_verdict, only_an_approval_waives_an_audit_finding,
    ];
    let signed = trials![&[Tool::Ssh];
        a_signed_approval_is_enough_and_ssh_keygen_agrees, an_approval_cannot_be_replayed_or_stretched,
        a_signer_added_in_the_same_change_is_refused, a_decision_that_was_taken_back_cannot_return, a_signer_can_approve_what_another_left_unsigned,
    ];
    unsigned.into_iter().chain(signed).collect()
}

fn deciding_needs_a_terminal() {
    let sandbox = locked();
    weaken(&sandbox);
    for command in
        ["approve --yes", "unlock tests --reason wrong", &format!("approve {SECOND} --known-failure --reason later")]
    {
        sandbox.sh_with_input(&format!("cargo-forge {command}"), "y\n").exits(2).says("needs a person").says("dispute");
    }
    sandbox.forge("check").exits(3);
}

fn a_review_goes_cause_by_cause() {
    let sandbox = locked();
    sandbox.replace(TESTS, "825", "800");
    weaken(&sandbox);
    let review = sandbox.at_terminal("approve", "y\nn\n").exits(3).says("fn rate").says("+    800");
    assert_eq!(review.stdout.matches("Accept this?").count(), 2);
    sandbox.forge(&format!("check {SECOND}")).exits(0);
    sandbox.forge(&format!("check {FIRST}")).exits(3);
}

fn an_unsigned_approval_needs_the_flag_and_survives_a_rebase() {
    let sandbox = locked();
    sandbox.sh("git checkout -qb work").exits(0);
    for value in [", 83", ", 183"] {
        sandbox.replace(TESTS, value, &value.replace(", ", ", 1"));
        sandbox.at_terminal("approve --reason 'a new rate'", "y\n").exits(0);
    }
    sandbox.forge("check").exits(0);
    as_in_ci(&sandbox, "check --base main").exits(3);
    sandbox
        .sh("git checkout -q main && echo // >> src/lib.rs && git commit -qam more && git rebase -q main work")
        .exits(0);
    sandbox.forge("check --base main --accept-unsigned").exits(0);
}

fn a_renamed_test_is_approved_in_one_step() {
    let sandbox = locked();
    sandbox.replace(TESTS, "fn rounds_up", "fn rounds_half_up");
    sandbox.at_terminal("approve", "y\n").exits(0);
    sandbox.forge("status").exits(0).says("rounds_half_up").says("2 locked tests");
}

fn a_dispute_changes_no_verdict() {
    let sandbox = locked();
    sandbox.forge(&format!("dispute {FIRST} --reason 'the law rounds down'")).exits(0);
    sandbox.forge("status").exits(0).says("disputed: the law rounds down");
    as_in_ci(&sandbox, "check --base base").exits(0);
    sandbox.sh(&format!("cargo-forge lock {FIRST} && cargo-forge status")).exits(0).never_says("disputed");
    sandbox.forge(&format!("dispute {FIRST} --reason again")).exits(0);
    weaken(&sandbox);
    sandbox.forge("check").exits(3);
}

fn only_an_approval_waives_an_audit_finding() {
    let sandbox = locked();
    sandbox.replace(
        "src/lib.rs",
        "    cents",
        "    // forge: allow\n    if cents == 1000 {\n        return 83;\n    }\n    cents",
    );
    sandbox.forge("audit").exits(3);
    sandbox.at_terminal("approve --audit --reason 'the statute says so'", "y\n").exits(0);
    sandbox.forge("audit").exits(0).says("Waived");
    as_in_ci(&sandbox, "audit --base base").exits(3);
    sandbox.forge("audit --base base --accept-unsigned").exits(0);
}

pub fn list_signer(sandbox: &Sandbox, name: &str) {
    let entry = format!("echo \"{name}@example.com namespaces=\\\"cargo-forge\\\" $(cut -d' ' -f1,2 ../{name}.pub)\"");
    sandbox.sh(&format!("ssh-keygen -qt ed25519 -N '' -f ../{name} && {entry} >> .forge/allowed_signers")).exits(0);
}

fn with_signer() -> Sandbox {
    let sandbox = locked();
    list_signer(&sandbox, "owner");
    as_in_ci(&sandbox, "check --base base").exits(3).says("signers");
    sandbox.sh("cargo-forge check --base base --accept-unsigned && git tag -f base").exits(0);
    sandbox
}

fn a_signed_approval_is_enough_and_ssh_keygen_agrees() {
    let sandbox = with_signer();
    weaken(&sandbox);
    sandbox.at_terminal("approve --yes", "").exits(2).says("must be signed");
    sandbox
        .sh("git config gpg.format ssh && git config user.signingkey ../owner && cargo-forge approve --yes")
        .exits(0);
    as_in_ci(&sandbox, "check --base base").exits(0);
    let verify =
        "ssh-keygen -Y verify -f .forge/allowed_signers -I owner@example.com -n cargo-forge -s $file.sig < $file";
    sandbox.sh(&format!("file=$(ls .forge/decisions/*.txt) && {verify}")).exits(0);
    sandbox.sh("rm .forge/decisions/*.sig").exits(0);
    as_in_ci(&sandbox, "check --base base --accept-unsigned").exits(3);
}

fn an_approval_cannot_be_replayed_or_stretched() {
    let sandbox = with_signer();
    weaken(&sandbox);
    sandbox.forge("approve --yes --key ../owner").exits(0);
    sandbox.commit("approved");
    sandbox.sh("git tag approved").exits(0);
    sandbox.replace(TESTS, ", 82", ", 81");
    sandbox.forge("check --base base").exits(3);

    sandbox.write(TESTS, TEST_TEXT);
    sandbox.forge("approve --yes --key ../owner").exits(0);
    sandbox.commit("taken back");
    sandbox.sh("git tag later && git rm -rq .forge && git checkout approved -- .").exits(0);
    as_in_ci(&sandbox, "check --base later").exits(3);
}

fn a_signer_added_in_the_same_change_is_refused() {
    let sandbox = with_signer();
    list_signer(&sandbox, "intruder");
    weaken(&sandbox);
    sandbox.forge("approve --yes --key ../intruder").exits(2).says("does not list this key");
    sandbox.commit("a new signer");
    sandbox.forge("approve --yes --key ../intruder").exits(0);
    let verdict = as_in_ci(&sandbox, "check --base base --accept-unsigned --format json").exits(3);
    assert_eq!(rules(&verdict), ["trust/unapproved", "trust/policy", "lock/test"]);
}

fn a_signer_can_approve_what_another_left_unsigned() {
    let sandbox = with_signer();
    weaken(&sandbox);
    sandbox
        .sh(&format!(
            "cargo-forge approve --yes --key ../owner && cargo-forge unlock {SECOND} --reason old --key ../owner"
        ))
        .exits(0);
    sandbox.sh("rm .forge/decisions/*.sig").exits(0);
    list_signer(&sandbox, "colleague");
    as_in_ci(&sandbox, "check --base base").exits(3);
    sandbox.forge("approve --base base --yes --key ../owner").exits(0);
    as_in_ci(&sandbox, "check --base base").exits(0).says("1 locked test");
}

fn a_decision_that_was_taken_back_cannot_return() {
    let sandbox = with_signer();
    let accept = format!("approve {FIRST} --known-failure --reason later --key ../owner");
    sandbox.forge(&accept).exits(0);
    sandbox.commit("accepted");
    sandbox.forge(&format!("lock {FIRST}")).exits(0);
    sandbox.commit("taken back");
    sandbox.sh("git tag -f base && git revert --no-edit HEAD").exits(0);
    as_in_ci(&sandbox, "check --base base").exits(3);
    sandbox.sh("cd .forge/decisions && for file in *; do mv $file x$file; done").exits(0);
    as_in_ci(&sandbox, "check --base base").exits(3);
    sandbox.sh(&format!("git reset -q --hard base && cargo-forge {accept}")).exits(0);
    as_in_ci(&sandbox, "check --base base").exits(0);
}
