//! Locks and approvals under merges, rebases, squashes and reverts, in real git.

use super::store::{CONFTEST, adopt, approve, pytest_project, test_text};
use super::*;
use crate::support::trials;
use forge_lock::store::Record;

pub fn trials() -> Vec<Trial> {
    trials![&[];
        an_approval_holds_for_a_lock_made_meanwhile, two_approved_changes_to_one_part_merge, a_revert_can_be_approved,
        comments_cannot_be_made_to_merge_into_code, a_branch_cannot_bring_back_what_the_base_has_superseded,
        a_conflict_cannot_be_judged_or_restored, a_branch_from_before_a_lock_cannot_pass_it,
        random_histories_keep_green_merges_green_and_unapproved_edits_red,
    ]
}

fn on_branch(sandbox: &Sandbox, name: &str, work: impl FnOnce()) {
    sandbox.sh(&format!("git checkout -qB {name} base")).exits(0);
    work();
    sandbox.commit(name);
}

fn an_approval_holds_for_a_lock_made_meanwhile() {
    let sandbox = pytest_project(&[]);
    on_branch(&sandbox, "fixture", || {
        sandbox.replace(
            CONFTEST,
            "return 5",
            "return five()\n\n\ndef five():\n    return 5\n\n\n@pytest.fixture(autouse=True)\ndef clock():\n    pass",
        );
        approve(&sandbox);
    });
    on_branch(&sandbox, "feature", || {
        sandbox.write("tests/test_new.py", test_text("new"));
        sandbox.forge("lock tests/test_new.py").exits(0);
    });
    let checks = "rm -rf \"$XDG_STATE_HOME\"/* && cargo-forge check && cargo-forge check --base fixture";
    sandbox.sh(&format!("git merge -q --no-commit fixture && {checks} && git commit -qm merged && {checks}")).exits(0);
    sandbox.replace(CONFTEST, "return 5", "return 4");
    sandbox.forge("check tests/test_new.py").exits(3);
    sandbox.sh("cargo-forge restore && git diff --exit-code").exits(0);
}

fn two_approved_changes_to_one_part_merge() {
    let fixture = "import pytest\n\n\n@pytest.fixture\ndef rate():\n    a = 1\n    b = 1\n    c = 1\n    d = 1\n    e = 1\n    return a + b + c + d + e\n";
    let sandbox = pytest_project(&[(CONFTEST, fixture)]);
    for name in ["a", "c", "e"] {
        on_branch(&sandbox, name, || {
            sandbox.replace(CONFTEST, &format!("{name} = 1"), &format!("{name} = 2"));
            approve(&sandbox);
        });
    }
    for join in
        ["git merge -q --no-edit $1", "git merge -q --squash $1 && git commit -qm squashed", "git cherry-pick $1"]
    {
        sandbox
            .sh(&format!("git checkout -qB joined a && for other in c e; do set $other; {join} || exit 1; done"))
            .exits(0);
        let clone = "rm -rf ../clone && git clone -q --single-branch \"file://$PWD\" ../clone && cd ../clone";
        sandbox.sh(&format!("{clone} && cargo-forge check --base base --accept-unsigned")).exits(0);
    }
    // Without history the merge cannot be made again, and is taken as the clone or the archive has it.
    let shallow = "git clone -q --depth 1 \"file://$PWD\" ../shallow && cd ../shallow && cargo-forge check";
    sandbox.sh(shallow).exits(0);
    sandbox.sh(&format!("cd ../shallow && sed -i 's/b = 1/b = 2/' {CONFTEST} && cargo-forge check")).exits(3);
    sandbox.sh("mkdir ../archive && git archive HEAD | tar -xC ../archive && cargo-forge -C ../archive check").exits(0);
    sandbox.sh(&format!("for n in $(seq 30); do echo \"# $n\" >> {CONFTEST} && git commit -qam remark; done")).exits(0);
    as_in_ci(&sandbox, "check").exits(0);
    for (from, to) in [("c = 2", "c = 1"), ("b = 1", "b = 2")] {
        sandbox.replace(CONFTEST, from, to);
        sandbox.forge("check").exits(3);
        sandbox.sh("cargo-forge restore && git diff --exit-code").exits(0);
    }
    sandbox.sh("git mv tests/test_one.py tests/test_moved.py && cargo-forge lock").exits(0);
    as_in_ci(&sandbox, "check --base HEAD~").exits(0);
    sandbox.replace(CONFTEST, "b = 1", "b = 2");
    approve(&sandbox);
}

fn comments_cannot_be_made_to_merge_into_code() {
    let test = |a: u8, b: u8, [first, second, third]: [&str; 3]| {
        let body = format!(
            "a = {a};\n//\n//\n{first}\n//\n//\n{second}\n//\n{third}\n// */\nassert.equal(a, 9);\n//\nb = {b};"
        );
        format!(
            "import test from 'node:test';\nimport assert from 'node:assert';\ntest('sum', () => {{\n{body}\n}});\n"
        )
    };
    let package = ("package.json", r#"{"type":"module","scripts":{"test":"node --test"}}"#);
    let sandbox = Sandbox::with_files(&[package, ("tests/sum.test.js", &test(1, 1, [""; 3]))]);
    sandbox.commit("project");
    adopt(&sandbox);
    for (name, a, b) in [("left", 2, 1), ("right", 1, 3)] {
        on_branch(&sandbox, name, || {
            sandbox.write("tests/sum.test.js", test(a, b, [""; 3]));
            approve(&sandbox);
        });
    }
    sandbox.sh("git merge -q --no-edit left && cargo-forge check && git tag -f base").exits(0);
    // Versions with the approved digests, whose merge has no comment around the `return`.
    for (a, b, first, second) in [(1, 1, "/*", "/*"), (2, 1, "", "/*"), (1, 3, "/*", ""), (2, 3, "", "")] {
        let version = test(a, b, [first, second, "return;"]);
        sandbox.write("tests/sum.test.js", version);
        sandbox.commit("version");
    }
    sandbox.forge("check --base base").exits(3).says("was changed");
}

fn a_branch_cannot_bring_back_what_the_base_has_superseded() {
    let sandbox = pytest_project(&[]);
    for (from, to) in [("5", "6"), ("6", "5")] {
        sandbox.replace(CONFTEST, from, to);
        approve(&sandbox);
        sandbox.commit(to);
    }
    sandbox
        .sh("git checkout -qb again base && git cherry-pick -x main~ && cargo-forge check --base main")
        .exits(2)
        .says("has since changed");
}

fn a_revert_can_be_approved() {
    let sandbox = pytest_project(&[]);
    sandbox.replace(CONFTEST, "5", "6");
    approve(&sandbox);
    sandbox.commit("approved");
    sandbox
        .sh("git checkout -qb undo && git revert --no-edit HEAD && cargo-forge check --base main --accept-unsigned")
        .exits(3);
    sandbox.at_terminal("approve --yes --base main", "").exits(0);
    as_in_ci(&sandbox, "check --base main --accept-unsigned").exits(0).says("2 locked tests").says("+    return 5");
    sandbox.forge("check --base main").exits(3);
}

fn a_conflict_cannot_be_judged_or_restored() {
    let sandbox = pytest_project(&[]);
    for name in ["left", "right"] {
        on_branch(&sandbox, name, || sandbox.write("tests/test_one.py", test_text("one") + &test_text(name)));
    }
    sandbox.sh("git merge left").fails();
    let conflicted = sandbox.read("tests/test_one.py");
    for command in ["check", "restore"] {
        sandbox.forge(command).exits(2).says("merge conflict markers");
    }
    assert_eq!(sandbox.read("tests/test_one.py"), conflicted);
}

fn a_branch_from_before_a_lock_cannot_pass_it() {
    let sandbox = pytest_project(&[]);
    sandbox.write("tests/test_late.py", test_text("late"));
    sandbox.commit("a test");
    sandbox.sh("git tag -f base && cargo-forge lock tests/test_late.py").exits(0);
    sandbox.commit("its lock");
    sandbox.sh("git checkout -qb work base && cargo-forge check --base main").exits(0).says("3 locked tests");
    sandbox.replace("tests/test_late.py", "> 0", "> -1");
    sandbox.forge("lock tests/test_late.py").exits(0);
    as_in_ci(&sandbox, "check --base main").exits(2).says("merge main into it");

    // Nor with a record that claims to be the upgrade of the base's.
    sandbox.sh("git checkout -q main").exits(0);
    let late = Store::load(&sandbox.root).unwrap().locks().find(|held| held.id().contains("late")).unwrap().stored;
    sandbox.sh("git checkout -q work").exits(0);
    write_records(&sandbox, vec![Record { was: late.name.clone(), locks: Vec::new(), ..Record::clone(&late.record) }]);
    as_in_ci(&sandbox, "check --base main").exits(3).says("not the upgrade");
}

/// Three branches do things at random. `HISTORY_SEEDS` asks for more histories.
fn random_histories_keep_green_merges_green_and_unapproved_edits_red() {
    let seeds: u64 = std::env::var("HISTORY_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    // In this one a branch approves and reverts the very change that another approves.
    History::new(15).run();
    let merges: usize = (100..100 + seeds).map(|seed| History::new(seed).run()).sum();
    assert!(merges as u64 >= 2 * seeds, "only {merges} merges were clean");
}

struct History {
    sandbox: Sandbox,
    random: fastrand::Rng,
    log: Vec<String>,
}

impl History {
    const BRANCHES: [&str; 3] = ["main", "left", "right"];

    fn new(seed: u64) -> Self {
        let slots = "    a = 0\n    b = 'apart'\n    c = 0\n    d = 'apart'\n    e = 0\n";
        let fixture = format!("import pytest\n\n\n@pytest.fixture\ndef rate():\n{slots}    return a + c + e\n");
        let test = format!("def test_slots(rate):\n{slots}    assert rate >= a + c + e\n");
        let sandbox = pytest_project(&[(CONFTEST, &fixture), ("tests/test_slots.py", &test)]);
        sandbox.sh("git branch left && git branch right").exits(0);
        Self { sandbox, random: fastrand::Rng::with_seed(seed), log: vec![format!("seed {seed}")] }
    }

    fn sh(&mut self, script: &str) -> i32 {
        let ran = self.sandbox.sh(script);
        self.log.push(format!("{script}: {}", ran.code));
        ran.code
    }

    fn expect(&mut self, code: i32, script: &str) {
        let ran = self.sandbox.sh(script);
        assert_eq!(ran.code, code, "{}\n{script}\n{}", self.log.join("\n"), ran.output());
        self.log.push(script.to_owned());
    }

    fn approve(&mut self, options: &str) {
        self.expect(0, &format!("script -qec 'cargo-forge approve --yes {options}' /dev/null && git add -A && git commit -q --allow-empty -m approved"));
    }

    /// Changes something that is locked. Values repeat, so that parts come back to earlier versions.
    fn edit(&mut self, step: usize) {
        let (slot, file) = (
            self.random.choice(['a', 'c', 'e']).unwrap(),
            self.random.choice([CONFTEST, "tests/test_slots.py"]).unwrap(),
        );
        let script = match self.random.u8(..5) {
            0 => format!(
                "printf '\\n\\n@pytest.fixture(autouse=True)\\ndef ambient_{step}():\\n    pass\\n' >> {CONFTEST}"
            ),
            _ => format!(
                "sed -i 's/ {slot} = 2$/ {slot} = 0/; t; s/ {slot} = 1$/ {slot} = 2/; t; s/ {slot} = 0$/ {slot} = 1/' {file}"
            ),
        };
        self.expect(0, &script);
    }

    /// Returns the number of clean merges.
    fn run(mut self) -> usize {
        let mut merges = 0;
        for step in 0..24 {
            let (branch, other) = (self.random.usize(..3), self.random.usize(1..3));
            let (branch, other) = (Self::BRANCHES[branch], Self::BRANCHES[(branch + other) % 3]);
            self.expect(0, &format!("git checkout -q {branch} && git tag -f before"));
            match self.random.u8(..8) {
                0 => {
                    self.sandbox.write(&format!("tests/test_{step}.py"), test_text("new"));
                    self.expect(0, &format!("PATH=$(dirname $(command -v git)) $(command -v cargo-forge) lock tests/test_{step}.py && git add -A && git commit -qm locked"));
                }
                1..=3 => {
                    self.edit(step);
                    self.expect(3, "cargo-forge check");
                    self.approve("");
                }
                4 if self.sh("git log -1 --format=%s | grep -q approved && git revert --no-edit HEAD") == 0 => {
                    self.expect(3, "cargo-forge check --base before --accept-unsigned");
                    self.approve("--base before");
                }
                way => {
                    let squash = if way == 5 { "--squash" } else { "--no-ff --no-commit" };
                    if self.sh(&format!("git merge -q {squash} {other}")) != 0 {
                        self.expect(0, "git reset -q --hard before");
                        continue;
                    }
                    self.expect(0, "cargo-forge check && git commit -q --allow-empty -m merged");
                    // Merging a squashed branch again would bring back what has been undone since.
                    if way == 5 {
                        self.expect(0, &format!("git branch -f {other}"));
                    }
                    merges += 1;
                }
            }
            self.expect(0, "XDG_STATE_HOME=$PWD/../ci cargo-forge check --base before --accept-unsigned");
            self.edit(100 + step);
            self.expect(3, "git commit -qam unapproved && cargo-forge check --base HEAD~ --accept-unsigned");
            self.expect(0, "git reset -q --hard HEAD~");
        }
        merges
    }
}
