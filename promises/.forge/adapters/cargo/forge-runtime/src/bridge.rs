//! Presents the locked tests of other languages as trials, for `cargo test` and nextest to list, filter and gate.
//!
//! ```ignore
//! // tests/forge_bridge.rs, declared with `harness = false`
//! fn main() -> std::process::ExitCode {
//!     forge_runtime::bridge::main()
//! }
//! ```

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};
use std::io::{ErrorKind, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Arc, OnceLock};
use std::{env, fs};

/// The trial that fails when a seal is broken, or when the locks cannot be listed.
const SEALS: &str = "forge::seals";
const NO_BINARY: &str = "locks were not checked: install the cargo-forge-harden package, which has `cargo-forge`";

/// Runs the trials that the command line selects. `cargo-forge verify` does the work, once for all of them.
pub fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let trials = match forge("status", &[]) {
        Ok(status) => trials(&arguments, &status),
        Err(reason) if reason == NO_BINARY && env::var_os("CI").is_none() => {
            vec![Trial::ignorable_test(SEALS, || Ok(Completion::ignored_with(NO_BINARY)))]
        }
        Err(reason) => vec![Trial::test(SEALS, || Err(reason.into()))],
    };
    libtest_mimic::run(&arguments, trials).exit_code()
}

struct Lock {
    id: String,
    stack: String,
    file: String,
}

impl Lock {
    fn trial_name(&self) -> String {
        format!("{}::{}", self.stack, self.id).replace(char::is_control, " ")
    }
}

fn trials(arguments: &Arguments, status: &Value) -> Vec<Trial> {
    let lock = |it: &Value| Lock {
        id: text(&it["id"]).into(),
        stack: text(&it["stack"]).into(),
        file: text(&it["file"]).into(),
    };
    let locks: Vec<Lock> = list(&status["locks"]).filter(|it| it["stack"] != "cargo").map(lock).collect();
    let is_wanted = |lock: &Lock| !arguments.is_filtered_out(&Trial::test(lock.trial_name(), || Ok(())));
    // nextest starts a process for each trial, and tells none of them what the others are. So a stack runs whole.
    let shared =
        env::var("NEXTEST_RUN_ID").ok().zip(locks.iter().find(|lock| is_wanted(lock)).map(|lock| lock.stack.clone()));
    let selection =
        selection(&locks, |lock| shared.as_ref().map_or_else(|| is_wanted(lock), |(_, stack)| lock.stack == *stack));
    let run = Arc::new(Run { selection, shared, verdicts: OnceLock::new() });

    let objections = describe(list(&status["findings"]).filter(|finding| finding["exit_code"].as_u64() > Some(1)));
    let seals = Trial::test(SEALS, move || if objections.is_empty() { Ok(()) } else { Err(objections.into()) });
    let trial = |lock: Lock| {
        let run = Arc::clone(&run);
        Trial::ignorable_test(lock.trial_name(), move || run.verdict(&lock.id))
    };
    std::iter::once(seals).chain(locks.into_iter().map(trial)).collect()
}

/// Arguments for `verify`: a file where all its locks are wanted, which keeps the command line short, and ids elsewhere.
fn selection(locks: &[Lock], is_wanted: impl Fn(&Lock) -> bool) -> Vec<String> {
    let mut files: BTreeMap<&str, Vec<&Lock>> = BTreeMap::new();
    locks.iter().for_each(|lock| files.entry(&lock.file).or_default().push(lock));
    let words = |(file, all): (&str, Vec<&Lock>)| {
        let ids: Vec<String> = all.iter().filter(|lock| is_wanted(lock)).map(|lock| lock.id.clone()).collect();
        if ids.len() == all.len() {
            vec![file.to_owned()]
        } else {
            ids
        }
    };
    files.into_iter().flat_map(words).collect()
}

/// One `verify`, which the first trial to need it starts.
struct Run {
    selection: Vec<String>,
    /// nextest's id for its run, and the stack that this process has a trial of.
    shared: Option<(String, String)>,
    verdicts: OnceLock<Result<Verdicts, String>>,
}

struct Verdicts {
    tests: HashMap<String, Value>,
    /// Those that make `verify` fail.
    findings: Vec<Value>,
}

impl Run {
    fn verdict(&self, id: &str) -> Result<Completion, Failed> {
        let Verdicts { tests, findings } = self.verdicts.get_or_init(|| self.verify()).as_ref()?;
        let concerns =
            |finding: &&Value| list(&finding["tests"]).next().is_none() || list(&finding["tests"]).any(|it| it == id);
        let objections = describe(findings.iter().filter(concerns));
        match tests
            .get(id)
            .filter(|_| objections.is_empty())
            .map(|test| (text(&test["outcome"]), text(&test["detail"])))
        {
            Some(("passed", _)) => Ok(Completion::Completed),
            Some(("not-here", condition)) => Ok(Completion::ignored_with(format!("runs only when {condition}"))),
            Some(("known-failure", _)) => Ok(Completion::ignored_with("a known failure")),
            _ if objections.is_empty() => Err(format!("it was not run\n{}", describe(findings.iter())).into()),
            _ => Err(objections.into()),
        }
    }

    fn verify(&self) -> Result<Verdicts, String> {
        let verify = || forge("verify", &self.selection);
        let report = match &self.shared {
            Some((run, stack)) => once_per_run(run, stack, verify),
            None => verify(),
        }?;
        Ok(Verdicts {
            tests: list(&report["tests"]).map(|test| (text(&test["id"]).to_owned(), test.clone())).collect(),
            findings: list(&report["findings"]).filter(|finding| finding["exit_code"] != 0).cloned().collect(),
        })
    }
}

/// The first process of a run to get here does the work, and leaves the report beside the test program for the others.
fn once_per_run(run: &str, stack: &str, work: impl Fn() -> Result<Value, String>) -> Result<Value, String> {
    let open = |program: PathBuf| {
        let path = program.with_extension(format!("{stack}.json"));
        let file = fs::File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        file.lock().map(|()| file)
    };
    let Ok(mut file) = env::current_exe().and_then(open) else { return work() };
    let mut left = String::new();
    let _ = file.read_to_string(&mut left);
    if let Some(report) = left.strip_prefix(run).and_then(|json| serde_json::from_str(json).ok()) {
        return Ok(report);
    }
    let report = work()?;
    // If this fails, the next process does the work again.
    let _ =
        file.set_len(0).and_then(|()| file.rewind()).and_then(|()| file.write_all(format!("{run}{report}").as_bytes()));
    Ok(report)
}

/// Runs the binary at the repository's root, where ids and paths start.
fn forge(subcommand: &str, selection: &[String]) -> Result<Value, String> {
    let here = env::current_dir().map_err(|cause| format!("cannot tell the current folder: {cause}"))?;
    let root = here
        .ancestors()
        .find(|dir| dir.join(".forge").is_dir())
        .ok_or("there is no .forge folder; run `cargo forge init`")?;
    let mut command = Command::new("cargo-forge");
    command.args([subcommand, "--format", "json", "--"]).args(selection).current_dir(root).stdin(Stdio::null());
    let output = command.output().map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => NO_BINARY.to_owned(),
        _ => format!("cannot run cargo-forge: {cause}"),
    })?;
    let report = serde_json::from_slice::<Value>(&output.stdout).ok().filter(|report| report["exit_code"].is_u64());
    report.ok_or_else(|| {
        format!("`cargo-forge {subcommand}` gave no report\n{}", String::from_utf8_lossy(&output.stderr))
    })
}

fn describe<'a>(findings: impl Iterator<Item = &'a Value>) -> String {
    let mut lines = Vec::new();
    for finding in findings {
        lines.extend(["title", "diff", "evidence"].map(|key| text(&finding[key]).to_owned()));
        lines.extend(list(&finding["notes"]).map(|note| format!("note: {}", text(note))));
        lines.push(format!("help: {}", text(&finding["remedy"])));
    }
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
