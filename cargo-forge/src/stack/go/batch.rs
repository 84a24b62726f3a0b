//! Splits tests into as few `go test` commands as possible, none of which selects any other test.

use crate::error::Result;
use crate::paths;
use crate::stack::LockedTest;
use crate::tree::Tree;
use std::collections::{BTreeMap, BTreeSet};

/// Windows allows 32,000 characters for a whole command line.
const ARGUMENT_LIMIT: usize = 24_000;

/// Fresh results, whatever `go vet` thinks of the unlocked tests, and with no subtest left out.
pub const FLAGS: [&str; 4] = ["-json", "-count=1", "-vet=off", "-skip="];

#[derive(Debug, Default)]
pub struct Batch<'a> {
    pub tests: Vec<&'a LockedTest>,
    /// Such as `./semver`.
    pub packages: Vec<String>,
    /// Full test names. None means every test.
    selected: BTreeSet<&'a str>,
    /// The other tests of its packages.
    unwanted: BTreeSet<String>,
}

impl<'a> Batch<'a> {
    pub fn plan(tree: &Tree, project: &str, tests: impl IntoIterator<Item = &'a LockedTest>) -> Result<Vec<Self>> {
        let mut batches: Vec<Self> = Vec::new();
        for (dir, tests) in by_folder(tests) {
            for batch in Self::for_folder(package_argument(project, dir), &declared_tests(tree, dir)?, tests) {
                match batches.iter_mut().find(|other| other.can_take(&batch)) {
                    Some(other) => {
                        other.tests.extend(batch.tests);
                        other.packages.extend(batch.packages);
                        other.selected.extend(batch.selected);
                        other.unwanted.extend(batch.unwanted);
                    }
                    None => batches.push(batch),
                }
            }
        }
        Ok(batches)
    }

    fn for_folder(package: String, declared: &BTreeSet<String>, tests: Vec<&'a LockedTest>) -> Vec<Self> {
        let names = |test: &&'a LockedTest| test.selector.split(' ');
        let wanted: BTreeSet<&str> = tests.iter().flat_map(names).collect();
        let too_many = wanted.iter().map(|name| name.len() + 8).sum::<usize>() > ARGUMENT_LIMIT;
        if too_many && declared.iter().all(|name| wanted.contains(name.as_str())) {
            return vec![Self { tests, packages: vec![package], ..Self::default() }];
        }
        let (mut batches, mut length) = (Vec::<Self>::new(), ARGUMENT_LIMIT);
        for test in tests {
            length += test.selector.len() + 8;
            if length > ARGUMENT_LIMIT {
                batches.push(Self { packages: vec![package.clone()], ..Self::default() });
                length = test.selector.len() + 8;
            }
            if let Some(batch) = batches.last_mut() {
                batch.selected.extend(names(&test));
                batch.tests.push(test);
            }
        }
        for batch in &mut batches {
            batch.unwanted = declared.iter().filter(|name| !batch.selected.contains(name.as_str())).cloned().collect();
        }
        batches
    }

    fn can_take(&self, other: &Self) -> bool {
        let clashes = |a: &Self, b: &Self| {
            a.selected.iter().any(|name| b.unwanted.contains(name.split('/').next().unwrap_or(name)))
        };
        self.selected.is_empty() == other.selected.is_empty()
            && self.length() + other.length() <= ARGUMENT_LIMIT
            && !other.packages.iter().any(|package| self.packages.contains(package))
            && !clashes(self, other)
            && !clashes(other, self)
    }

    fn length(&self) -> usize {
        self.selected.iter().copied().chain(self.packages.iter().map(String::as_str)).map(|word| word.len() + 8).sum()
    }

    /// The `-run` flag. Test names are identifiers, so they need no escaping.
    pub fn selection(&self) -> String {
        let (methods, functions): (Vec<&str>, Vec<&str>) = self.selected.iter().partition(|name| name.contains('/'));
        let functions = (!functions.is_empty()).then(|| format!("^({})$", functions.join("|")));
        let methods = methods.into_iter().map(|name| format!("^{}$", name.replace('/', "$/^")));
        format!("-run={}", functions.into_iter().chain(methods).collect::<Vec<_>>().join("|"))
    }

    /// All the arguments of the go command.
    pub fn command(&self) -> Vec<String> {
        let fixed = ["test"].into_iter().chain(FLAGS).map(str::to_owned);
        fixed.chain([self.selection()]).chain(self.packages.iter().cloned()).collect()
    }
}

pub fn by_folder<'a>(tests: impl IntoIterator<Item = &'a LockedTest>) -> BTreeMap<&'a str, Vec<&'a LockedTest>> {
    let mut folders: BTreeMap<&str, Vec<&LockedTest>> = BTreeMap::new();
    for test in tests {
        folders.entry(paths::parent(&test.file)).or_default().push(test);
    }
    folders
}

pub fn package_argument(project: &str, dir: &str) -> String {
    format!("./{}", paths::below(project, dir).unwrap_or(dir))
}

/// Every name in `dir` that may be a test's. A few too many only cost another command, so nothing is parsed.
fn declared_tests(tree: &Tree, dir: &str) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for file in tree.list(dir, "*_test.go")?.iter() {
        let bytes = tree.bytes(file)?.unwrap_or_default();
        names.extend(test_functions(&String::from_utf8_lossy(&bytes)).map(str::to_owned));
    }
    Ok(names)
}

pub fn test_functions(text: &str) -> impl Iterator<Item = &str> {
    let after_keyword = text.split("func").skip(1).map(str::trim_start);
    let names = after_keyword.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    names.filter(|name| *name != "TestMain" && ["Test", "Fuzz", "Example"].iter().any(|start| name.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Edit;

    fn plan(files: &[(&str, &str)], locked: &[(&str, &str)]) -> Vec<String> {
        let empty = tempfile::tempdir().unwrap();
        let tree = Tree::open(empty.path()).edited(files.iter().map(|(path, text)| Edit::write(*path, *text)));
        let test = |(file, name): &(&str, &str)| LockedTest {
            file: (*file).to_owned(),
            selector: (*name).to_owned(),
            ..LockedTest::default()
        };
        let tests: Vec<LockedTest> = locked.iter().map(test).collect();
        let batches = Batch::plan(&tree, "", &tests).unwrap();
        batches.iter().map(|batch| format!("{} {}", batch.selection(), batch.packages.join(" "))).collect()
    }

    #[test]
    fn packages_share_a_command_unless_that_would_select_an_unlocked_test() {
        let files = [
            ("a/a_test.go", "func TestA("),
            ("b/b_test.go", "func TestS("),
            ("c/c_test.go", "func TestA( func TestC("),
        ];
        let locked = [("a/a_test.go", "TestA"), ("b/b_test.go", "TestS/TestM"), ("c/c_test.go", "TestC")];
        assert_eq!(plan(&files, &locked), ["-run=^(TestA)$|^TestS$/^TestM$ ./a ./b", "-run=^(TestC)$ ./c"]);
    }

    #[test]
    fn many_names_never_overflow_a_command_line() {
        let names: Vec<String> = (0..5000).map(|number| format!("TestNumber{number}")).collect();
        let text: String = names.iter().map(|name| format!("func {name}(\n")).collect();
        let locked: Vec<(&str, &str)> = names.iter().map(|name| ("a_test.go", name.as_str())).collect();
        assert_eq!(plan(&[("a_test.go", &text)], &locked), ["-run= ./"]);
        let commands = plan(&[("a_test.go", &text)], &locked[1..]);
        assert!(commands.iter().all(|command| command.len() < ARGUMENT_LIMIT));
        assert_eq!(commands.concat().matches("TestNumber").count(), 4999);
    }
}
