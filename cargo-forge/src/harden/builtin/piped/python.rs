//! Python: which modules to attack, how to start a worker on them, and how a test is written.

use super::finding::{self, Test};
use super::sources::{self, Sources};
use super::worker::Launch;
use super::{Language, Subject, is_chosen};
use crate::error::Result;
use crate::harden::lane::{Brief, Toolchain};
use crate::{bundle, files, paths, process};
use serde_json::json;
use std::collections::BTreeSet;

const ALLOWS_REFUSALS: &str = r#"@contextlib.contextmanager
def deliberate_errors_allowed():
    try:
        yield
    except Exception as error:
        line = traceback.extract_tb(error.__traceback__)[-1].line
        if isinstance(error, RecursionError) or "raise" not in line.split():
            raise
"#;

const TIME_LIMIT: &str = r#"@contextlib.contextmanager
def time_limit(seconds):
    def interrupt(*_):
        raise SystemExit

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.1)
    try:
        yield
    except SystemExit:
        raise AssertionError("did not finish") from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
"#;

pub fn prepare(brief: &Brief<'_>, toolchain: Toolchain) -> Result<(Sources, Launch)> {
    let (mut sources, scratch) = (Sources::new(&toolchain.root)?, files::scratch_dir("worker")?);
    let all = sources::implementation(brief, Language::Python, &sources.root)?;
    all.iter().try_for_each(|file| sources.instrument(Language::Python, file, &|_| false))?;
    let is_a_root = |dir: &String| !all.contains(&paths::join(dir, "__init__.py"));
    let roots = ["src", "lib"].map(|dir| paths::join(brief.project, dir)).into_iter().filter(is_a_root);
    let roots = Vec::from_iter(roots.chain([brief.project.to_owned()]));
    let config = json!({
        "root": sources.root,
        "path": Vec::from_iter(roots.iter().map(|dir| sources.root.join(dir).components().collect::<std::path::PathBuf>())),
        "modules": modules(brief, &all, &roots),
    });
    let formatter = |arguments: &[&str]| {
        let mut command = process::copy_of(&toolchain.command);
        command.arg("-m").args(arguments).args(["-q", "-", "--stdin-filename"]);
        command
    };
    let formatters = vec![formatter(&["black"]), formatter(&["ruff", "format", "--no-cache"])];
    let (script, settings, mut command) =
        (scratch.path().join("worker.py"), scratch.path().join("config"), toolchain.command);
    files::write(&script, bundle::file("workers/worker.py").as_bytes())?;
    files::write(&settings, config.to_string().as_bytes())?;
    command.arg("-B").args([script, settings]).env("PYTHONHASHSEED", "0");
    Ok((sources, Launch { language: Language::Python, command, modules: Vec::new(), formatters, scratch }))
}

/// The public modules and those that the user has pointed at, outermost first.
fn modules(brief: &Brief<'_>, files: &[String], roots: &[String]) -> Vec<String> {
    let is_a_name =
        |step: &&str| step.chars().all(|c| c.is_alphanumeric() || c == '_') && !step.starts_with(char::is_numeric);
    let named = files.iter().filter_map(|file| {
        let (root, path) = roots.iter().find_map(|root| Some((root, paths::below(root, file)?)))?;
        let steps = Vec::from_iter(path.strip_suffix(".py")?.split('/').filter(|step| *step != "__init__"));
        let is_in_a_package =
            root != brief.project || files.contains(&paths::join(root, &format!("{}/__init__.py", steps.first()?)));
        (steps.iter().all(is_a_name) && !steps.contains(&"__main__")).then_some((file, steps, is_in_a_package))
    });
    let named = Vec::from_iter(named);
    // Beside a package, a lone module is mostly a script.
    let has_packages = named.iter().any(|(.., is_in_a_package)| *is_in_a_package);
    let is_wanted = |(file, steps, is_in_a_package): &(&String, Vec<&str>, bool)| {
        let is_private =
            steps.iter().any(|step| step.starts_with('_') || ["internal", "migrations", "vendor"].contains(step));
        is_chosen(brief, file) || (!is_private && (*is_in_a_package || (!has_packages && steps.len() == 1)))
    };
    let sorted =
        BTreeSet::from_iter(named.into_iter().filter(is_wanted).map(|(_, steps, _)| (steps.len(), steps.join("."))));
    sorted.into_iter().map(|(_, name)| name).filter(|name| !name.is_empty()).collect()
}

pub fn test_file(subject: &Subject<'_>, tests: &[Test]) -> String {
    let (is_unittest, has_a_time_limit) =
        (subject.brief.stack == "unittest", tests.iter().any(|test| test.has_a_time_limit));
    let mut own = BTreeSet::from_iter(tests.iter().flat_map(|test| &test.imports).map(String::as_str));
    let mut standard = BTreeSet::from(["contextlib", "traceback"]);
    standard.extend(
        own.take("itertools")
            .into_iter()
            .chain(has_a_time_limit.then_some("signal"))
            .chain(is_unittest.then_some("unittest")),
    );
    let imports = |names: BTreeSet<&str>| names.into_iter().map(|name| format!("import {name}\n")).collect::<String>();
    let mut parts = vec![format!("{}\n{}", imports(standard), imports(own)), ALLOWS_REFUSALS.to_owned()];
    parts.extend(has_a_time_limit.then(|| TIME_LIMIT.to_owned()));
    let function = |test: &Test| {
        let limit = if test.has_a_time_limit { "time_limit(2), " } else { "" };
        let mut lines = vec![
            format!("def {}({}):", finding::name(Language::Python, test), if is_unittest { "self" } else { "" }),
            format!("    \"\"\"{}\"\"\"", test.about),
            format!("    with {limit}deliberate_errors_allowed():"),
        ];
        lines.extend(test.statements.iter().map(|statement| format!("        {statement}")));
        Language::Python.block(&lines, usize::from(is_unittest))
    };
    let functions = Vec::from_iter(tests.iter().map(function));
    match is_unittest {
        true => parts.push(format!("class Adversarial(unittest.TestCase):\n{}", functions.join("\n"))),
        false => parts.extend(functions),
    }
    parts.join("\n\n")
}
