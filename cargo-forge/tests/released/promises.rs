//! The tests that matter most. `suite/engine/promises.rs` locks and verifies them in a scratch package.

use forge_runtime::adversarial;
use std::path::PathBuf;
use std::process::Command;

const TESTS: &str =
    "rust/tests/total.rs python/test_total.py js/total.test.js go/total_test.go ruby/spec/total_spec.rb";

/// The first release's repository, upgraded and committed.
struct Repository(PathBuf);

impl Repository {
    fn released() -> Self {
        let repository = Self(std::env::temp_dir().join(std::thread::current().name().unwrap()));
        let copy = "cp -R \"$DATA/repository/.\" . && mv forge .forge && mv rust/Cargo.toml.in rust/Cargo.toml";
        repository.expect(
            0,
            &format!("{copy} && git init -q && cargo-forge init && git add -A && git commit -qm base && git tag base"),
        );
        repository
    }

    #[track_caller]
    fn expect(&self, code: i32, script: &str) -> String {
        let (home, work) = (&self.0, self.0.join("work"));
        std::fs::create_dir_all(&work).unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", script])
            .current_dir(work)
            .env_clear()
            .env("HOME", home)
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.env("DATA", std::path::absolute("tests/data/format-1").unwrap());
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(code), "{script}\n{said}");
        said
    }
}

#[adversarial]
fn what_a_release_stored_opens_whole_and_layout_raises_no_alarm() {
    let repository = Repository::released();
    let status =
        repository.expect(0, &format!("for file in {TESTS}; do printf '\\n\\n' >> $file; done; cargo-forge status"));
    for expected in ["5 locked tests", "known to fail: next release", "disputed: rounds wrongly"] {
        assert!(status.contains(expected), "{status}");
    }
}

#[adversarial]
fn an_edited_test_is_tampering_in_every_language_and_can_be_restored() {
    let repository = Repository::released();
    for file in TESTS.split(' ') {
        repository
            .expect(3, &format!("sed s/3702/1237/ {file} > ../edited && cp ../edited {file} && cargo-forge verify"));
        repository.expect(0, "cargo-forge restore && git diff --exit-code");
    }
}

#[adversarial]
fn a_lock_that_is_recorded_again_does_not_pass_its_base() {
    let repository = Repository::released();
    let forge = "sed s/3702/1237/ rust/tests/total.rs > ../edited && cp ../edited rust/tests/total.rs && git rm -rq .forge/locks && git commit -qam gone";
    repository.expect(0, &format!("{forge} && cargo-forge lock rust && git add -A && git commit -qm forged"));
    repository.expect(3, "cargo-forge verify --base base --accept-unsigned");
}

#[adversarial]
fn a_hard_coded_answer_is_cheating() {
    let repository = Repository::released();
    let cheat = "printf 'def total(price, count):\\n    return 3702 if price == 1234 else 0\\n' > python/shop.py";
    repository.expect(3, &format!("{cheat} && cargo-forge audit"));
}

#[adversarial]
fn the_evidence_of_a_release_can_be_reviewed() {
    let repository = Repository::released();
    let find_state = "rm go/total_test.go && echo 'package shop' > go/total_test.go && cargo-forge restore && cd ~ && cd $(dirname $(find . -name replaced))";
    repository.expect(0, &format!("{find_state} && cp -R \"$DATA/runs\" ."));
    let review = repository.expect(1, "cargo-forge review last");
    assert!(review.contains("1 bug proven") && review.contains("+def test_"), "{review}");
}
