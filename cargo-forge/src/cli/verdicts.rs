//! The verdict of `check` on each kind of change, in each language. These tests start no runner and no binary.

use crate::error::Exit;
use crate::locks::projects::Survey;
use crate::locks::{Selection, Store, Transaction, acquire, wiring};
use crate::repo::Repo;
use crate::tree::Tree;
use crate::trust::{CheckOptions, Inspection};
use crate::{files, platform, process};
use std::collections::HashSet;

/// A project with one test, `total`, which expects 3702 and gets the argument 1234 from a helper.
struct Sample {
    manifest: (&'static str, &'static str),
    file: &'static str,
    /// `MORE` marks the end of the test's body, and `BESIDE` the place for another test.
    text: &'static str,
    comment: &'static str,
    assertion: &'static str,
    other_test: &'static str,
    /// The replacement that skips the test.
    skip: (&'static str, &'static str),
}

impl Sample {
    fn with(&self, more: &str, beside: &str) -> String {
        self.text.replace("MORE", more).replace("BESIDE", beside)
    }

    fn check_verdicts(&self) {
        let (dir, locked) = (tempfile::tempdir().unwrap(), self.with("", ""));
        let write = |path: &str, text: &str| files::write(&dir.path().join(path), text.as_bytes()).unwrap();
        write(self.manifest.0, self.manifest.1);
        write(self.file, &locked);
        let repo = lock_and_commit(dir.path());
        for (change, text, expected) in [
            ("none", locked.clone(), Exit::Good),
            ("a comment", self.with(self.comment, ""), Exit::Good),
            ("line endings", locked.replace('\n', "\r\n"), Exit::Good),
            ("a test added", self.with("", self.other_test), Exit::Good),
            ("an assertion appended", self.with(self.assertion, ""), Exit::Failing),
            ("a syntax error", self.with("((", ""), Exit::CannotJudge),
            ("the expectation", locked.replace("3702", "1237"), Exit::Tampered),
            ("the helper", locked.replace("1234", "1"), Exit::Tampered),
            ("a skip", locked.replace(self.skip.0, self.skip.1), Exit::Tampered),
        ] {
            write(self.file, &text);
            assert_eq!(verdict(&repo), expected, "{change}");
        }
        std::fs::remove_file(dir.path().join(self.file)).unwrap();
        assert_eq!(verdict(&repo), Exit::Tampered, "the file deleted");
    }
}

fn lock_and_commit(root: &std::path::Path) -> Repo {
    let projects = Survey::of(&Tree::open(root)).unwrap().projects.clone();
    wiring::apply_all(root, wiring::plan(root, &projects, &[]).unwrap()).unwrap();
    let tree = Tree::open(root);
    let (chosen, _) = acquire::choose(&tree, &Selection::default(), true).unwrap();
    let mut transaction = Transaction::on(&Store::load(root).unwrap()).unwrap();
    assert_eq!(acquire::record(&tree, &chosen, &HashSet::new(), &[], &mut transaction).unwrap().locked.len(), 1);
    transaction.commit(root).unwrap();
    let mut git =
        platform::shell("git init -q && git add -A && git -c user.name=t -c user.email=t@t commit -qm locked");
    git.current_dir(root).env("GIT_CONFIG_GLOBAL", root.join("none")).env("GIT_CONFIG_NOSYSTEM", "1");
    // Under a git hook, these name the developer's own repository.
    git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    assert!(process::query(&mut git, Vec::new()).unwrap().status.success());
    Repo::around(root).unwrap()
}

fn verdict(repo: &Repo) -> Exit {
    let inspection = Inspection::while_held(repo, &CheckOptions::default(), &Selection::default());
    inspection.map_or(Exit::CannotJudge, |it| crate::report::Finding::worst(&it.findings()))
}

#[test]
fn rust() {
    Sample {
        manifest: ("Cargo.toml", "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        file: "tests/total.rs",
        text: "fn price() -> u32 { 1234 }\n#[test]\nfn total() {\n    assert_eq!(price() * 3, 3702);\n    MORE\n}\nBESIDE",
        comment: "// why",
        assertion: "assert_eq!(price() * 0, 0);",
        other_test: "#[test]\nfn other() { assert!(price() > 0); }\n",
        skip: ("#[test]", "#[test]\n#[ignore]"),
    }
    .check_verdicts();
}

#[test]
fn python() {
    Sample {
        manifest: ("pytest.ini", "[pytest]\n"),
        file: "test_total.py",
        text: "import pytest\ndef price():\n    return 1234\ndef test_total():\n    assert price() * 3 == 3702\n    MORE\nBESIDE",
        comment: "# why",
        assertion: "assert price() * 0 == 0",
        other_test: "def test_other():\n    assert price() > 0\n",
        skip: ("def test_total", "@pytest.mark.skip\ndef test_total"),
    }
    .check_verdicts();
}

#[test]
fn javascript() {
    Sample {
        manifest: ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}"#),
        file: "total.test.js",
        text: "const price = () => 1234;\ntest('total', () => {\n  expect(price() * 3).toBe(3702);\n  MORE\n});\nBESIDE",
        comment: "// why",
        assertion: "expect(price() * 0).toBe(0);",
        other_test: "test('other', () => { expect(price()).toBeTruthy(); });\n",
        skip: ("test(", "test.skip("),
    }
    .check_verdicts();
}

#[test]
fn go() {
    Sample {
        manifest: ("go.mod", "module shop\n\ngo 1.22\n"),
        file: "total_test.go",
        text: "package shop\nimport \"testing\"\nfunc price() int { return 1234 }\n\
            func TestTotal(t *testing.T) {\n\tif price()*3 != 3702 { t.Fatal() }\n\tMORE\n}\nBESIDE",
        comment: "// why",
        assertion: "if price()*0 != 0 { t.Fatal() }",
        other_test: "func TestOther(t *testing.T) { if price() < 0 { t.Fatal() } }\n",
        skip: ("\tif", "\tt.Skip()\n\tif"),
    }
    .check_verdicts();
}

#[test]
fn ruby() {
    Sample {
        manifest: (".rspec", "--color\n"),
        file: "spec/total_spec.rb",
        text: "RSpec.describe 'shop' do\n  let(:price) { 1234 }\n  it 'total' do\n    expect(price * 3).to eq(3702)\n    MORE\n  end\n  BESIDE\nend\n",
        comment: "# why",
        assertion: "expect(price * 0).to eq(0)",
        other_test: "it('other') { expect(price).to be_positive }",
        skip: ("it 'total'", "xit 'total'"),
    }
    .check_verdicts();
}
