//! Code outside the test files that can end or filter a run without `go test` noticing.
//!
//! The implementation is never sealed, so it is read anew for each run.

use super::batch::{Batch, by_folder};
use super::events::Transcript;
use super::evidence;
use crate::error::{Context, Result};
use crate::paths;
use crate::seal::go::module::{Module, is_passed_over};
use crate::seal::go::{self, BUILT_WITH};
use crate::stack::{LockedTest, Outcome, Receipt};
use crate::tree::Tree;
use regex::Regex;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};

/// Names of the language that assertions are made of.
const RELIED_ON: [&str; 6] = ["true", "false", "nil", "len", "panic", "recover"];

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?m-u){source}")).expect("the patterns are literals")
}

static SETS_A_FILTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\bSet\(\s*"test\.(run|skip|list)"|"test\.(run|skip|list)"\)\.Value\.Set\b"#));
static ADDS_A_FILTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bos\.Args\s*=\s*(?u:.)*-test\.(run|skip|list)\b"));

/// A line that may declare one of [`RELIED_ON`], after its keyword or within a group. Only parsing tells.
static MAY_REDEFINE: LazyLock<Regex> = LazyLock::new(|| {
    let (names, earlier_names) = (RELIED_ON.join("|"), r"(\w+\s*,\s*)*");
    let after_keyword = format!(r"\b(func|var|const|type)[\s(]+{earlier_names}({names})\b");
    let in_group = format!(r"(^|;)\s*{earlier_names}({names})([ \t]*=|[ \t]+[\w*\[(]|[ \t]*,[\w \t,]*(=|\w[ \t]+\w))");
    pattern(&format!("{after_keyword}|{in_group}"))
});

/// What one package's own files show.
#[derive(Default)]
struct Hazards {
    imports: BTreeSet<String>,
    test_imports: BTreeSet<String>,
    /// It may end the process in a way that passes for success.
    may_exit: bool,
    /// A file that sets the runner's filters.
    filters: Option<String>,
}

impl Hazards {
    fn of(tree: &Tree, dir: &str) -> Result<Arc<Self>> {
        tree.memo(dir, |tree| {
            let mut findings = Self::default();
            for file in tree.list(dir, "*.go")?.iter().filter(|file| !is_passed_over(paths::file_name(file))) {
                findings.read(file, &String::from_utf8_lossy(&tree.bytes(file)?.unwrap_or_default()))?;
            }
            Ok(findings)
        })
    }

    fn read(&mut self, file: &str, text: &str) -> Result<()> {
        let imports = go::imports(file, text)?;
        if go::is_test_file(file) {
            self.test_imports.extend(imports);
            return Ok(());
        }
        let calls_the_system = imports.iter().any(|path| path == "syscall" || path.starts_with("golang.org/x/sys/"));
        let exits = text.matches("Exit(").count() > text.matches("os.Exit(").count();
        self.may_exit |= calls_the_system
            && (exits || [".Exec(", "ExitProcess(", "SYS_EXIT"].iter().any(|call| text.contains(call)));
        // go test turns `os.Exit(0)` into a panic only once the tests have started.
        self.may_exit |=
            text.contains("os.Exit(0)") && ["func init(", "var _ ", "}()"].iter().any(|start| text.contains(start));
        if text.contains("test.") && (SETS_A_FILTER.is_match(text) || ADDS_A_FILTER.is_match(text)) {
            self.filters = Some(file.to_owned());
        }
        self.imports.extend(imports);
        Ok(())
    }
}

/// The findings for `dir`, then for each package of the repository that its tests link.
fn linked(tree: &Tree, module: &Module, dir: &str) -> Result<Vec<Arc<Hazards>>> {
    let own = Hazards::of(tree, dir)?;
    let mut pending: Vec<String> = own.imports.union(&own.test_imports).cloned().collect();
    let (mut found, mut seen) = (vec![own], BTreeSet::new());
    while let Some(import) = pending.pop() {
        if seen.insert(import.clone())
            && let Some(dir) = module.locate(tree, &import).dir
        {
            let findings = Hazards::of(tree, &dir)?;
            pending.extend(findings.imports.iter().cloned());
            found.push(findings);
        }
    }
    Ok(found)
}

/// Each file in `dir` that gives one of the language's own names another meaning, with that name.
fn redefinitions(tree: &Tree, dir: &str) -> Result<Vec<(String, String)>> {
    let mut found = Vec::new();
    let is_built = |file: &&String| !is_passed_over(paths::file_name(file)) && !go::is_test_file(file);
    for file in tree.list(dir, "*.go")?.iter().filter(is_built) {
        let bytes = tree.bytes(file)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        if MAY_REDEFINE.is_match(&text) {
            let names = go::declared_names(file, &text)?.into_iter().filter(|name| RELIED_ON.contains(&&**name));
            found.extend(names.map(|name| (file.clone(), name)));
        }
    }
    Ok(found)
}

/// Tampering receipts for linked code that interferes with the test runner.
pub fn subversions(tree: &Tree, project: &str, tests: &[LockedTest]) -> Result<Vec<Receipt>> {
    let module = Module::load(tree, project)?;
    let mut details = BTreeSet::new();
    for dir in by_folder(tests).into_keys() {
        let linked = linked(tree, &module, dir)?;
        let filtering = linked.iter().filter_map(|findings| findings.filters.as_ref());
        details.extend(filtering.map(|file| format!("{file} sets the flags that choose which tests run")));
        for (file, name) in redefinitions(tree, dir)? {
            details.insert(format!("{file} redefines `{name}` for its tests"));
        }
    }
    Ok(details.into_iter().map(|detail| Receipt::new("", Outcome::Subverted, detail)).collect())
}

/// The locked tests whose `ok` under the plain command proves nothing, so that the guard has to watch them run.
pub fn reruns<'a>(tree: &Tree, project: &str, tests: &'a [LockedTest]) -> Result<Vec<Batch<'a>>> {
    let module = Module::load(tree, project)?;
    let mut doubtful = Vec::new();
    for (dir, tests) in by_folder(tests) {
        if linked(tree, &module, dir)?.iter().any(|findings| findings.may_exit) {
            // The guard does not know the run's build tags.
            doubtful.extend(tests.into_iter().filter(|test| !has_constraint(test)));
        }
    }
    Batch::plan(tree, project, doubtful)
}

pub fn has_constraint(test: &LockedTest) -> bool {
    test.condition.as_ref().is_some_and(|condition| condition.starts_with(BUILT_WITH))
}

/// Reads the output that the guard saved in `dir` for each of the [`reruns`].
pub fn rerun_receipts(tree: &Tree, project: &str, tests: &[LockedTest], dir: &Path) -> Result<Vec<Receipt>> {
    let module = Module::load(tree, project)?;
    let mut receipts = subversions(tree, project, tests)?;
    for (index, batch) in reruns(tree, project, tests)?.iter().enumerate() {
        let output = std::fs::read(dir.join(format!("{index}.rerun"))).cannot(|| "read what the guard saw".into())?;
        let transcript = Transcript::read(&String::from_utf8_lossy(&output));
        for test in &batch.tests {
            let package = transcript.packages.get(&module.import_path(paths::parent(&test.file)));
            receipts.extend(package.into_iter().flat_map(|package| evidence::receipts(test, package)));
        }
    }
    Ok(receipts)
}
