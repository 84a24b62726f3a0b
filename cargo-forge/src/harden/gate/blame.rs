//! Whether a failure is the doing of the project's code, or of the test or the sandbox.

use super::Gate;
use super::failure::{Failure, pattern};
use super::refusal::{OrRefused, Refusal};
use crate::audit::package_name;
use crate::audit::source::{Source, language_of};
use crate::copy::Snapshot;
use crate::harden::test_file;
use crate::locks::Sealed;
use crate::paths;
use crate::report::tail;
use crate::roles::{Role, Roles};
use crate::seal::SealedTest;
use regex::Regex;
use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

static STARTS_A_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)subprocess|popen|runpy|pexpect|open3|\b(?:system|spawn|exec|fork|command|check_output|check_call|run)\w*\s*(?:\(|::|\.)|%x|`",
    )
});
static NEVER_ENDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bwhile\s*\(?\s*(?:[Tt]rue|1)\b|\bfor\s*(?:\(\s*;\s*;|\{)|\bloop\s*(?:\{|do\b)|\bselect\s*\{\s*\}|\bPromise\(\(\)\s*=>",
    )
});
static WAITS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:[sS]leep|park|Atomics\.wait)\b"));
static EXPECTS_AN_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)raise|throw|reject|errors\.(?:is|as)"));
/// With these a test builds and runs whatever the project's manifest says.
const LAUNCHERS: [&str; 6] = ["go", "cargo", "npm", "pnpm", "yarn", "make"];

/// A test that has failed.
pub struct Suspect<'a> {
    pub gate: &'a Gate<'a>,
    pub snapshot: &'a Snapshot,
    pub roles: &'a Roles,
    pub sealed: &'a Sealed,
    pub test: &'a SealedTest,
    pub failure: &'a Failure,
}

impl Suspect<'_> {
    pub fn blames_the_code(&self) -> OrRefused<()> {
        if let Some((file, text, range)) = test_file::definition(self.test)
            && let Some(statement) = Source::parse(file, text).and_then(|source| source.constant_outcome(&range))
        {
            return Err(Refusal::Constant(statement));
        }
        let code = test_file::code_with_support(self.sealed, self.test);
        let is_in_the_code = self.failure.places.iter().any(|(file, _)| self.is_implementation(file));
        let runs_a_program = || self.runs_the_projects_program(&code);
        if self.test.subjects.is_empty()
            && !is_in_the_code
            && !runs_a_program()
            && !self.uses_a_package_of_the_repository(&code)
        {
            return Err(Refusal::NoSubject);
        }
        // Some runners show where a test is stuck. For the others, its text has to do.
        let is_stuck_by_itself = match self.failure.places.is_empty() {
            true => WAITS.is_match(&code),
            false => !is_in_the_code && !runs_a_program(),
        };
        if self.failure.ends_the_run && (is_stuck_by_itself || NEVER_ENDS.is_match(&code)) {
            let advice = "it may be stuck in its own loop or wait; bound them, and assert that the call has ended";
            return Err(Refusal::Errored(format!("{advice}\n{}", tail(&self.failure.text, 10))));
        }
        self.lacks_no_file(&code, is_in_the_code)?;
        self.is_not_the_sandboxs_doing(&code)?;
        if let Some(slip) = self.hidden_slip(&code, is_in_the_code) {
            return Err(Refusal::Errored(format!("{slip}\n{}", tail(&self.failure.text, 10))));
        }
        // A slip of the test reads just like a wrong result that it trips over. Only an assertion says which it is.
        let is_its_own = !self.failure.places.is_empty() && (!is_in_the_code || self.slips_in_a_callback());
        match self.failure.is_an_accident() && is_its_own {
            true => Err(Refusal::Errored(format!(
                "{}\nThat is raised by the test's own line; if the code's result is to blame, assert on it first",
                tail(&self.failure.text, 10)
            ))),
            false => Ok(()),
        }
    }

    /// A callback may also raise on purpose, to show that the code lets the error through.
    fn slips_in_a_callback(&self) -> bool {
        static RAISES: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\b(?:raise|throw|panic|reject|fail)\b|\b1 ?/+ ?0\b"));
        self.failure.innermost.as_ref().filter(|(file, _)| !self.is_implementation(file)).is_some_and(|(file, line)| {
            let text = self.gate.copy.text(self.snapshot, file);
            !text.lines().nth(line.saturating_sub(1)).is_some_and(|line| RAISES.is_match(line))
        })
    }

    /// A mistake of the test that reaches the runner as a failed assertion.
    fn hidden_slip(&self, code: &str, is_in_the_code: bool) -> Option<String> {
        static DID_NOT_START: LazyLock<Regex> = LazyLock::new(|| {
            let forms = [
                r"python[\d.]*(?:\.exe)?: (?:No module named|can.{1,2}t open file|Error while finding module)",
                r"requireStack: \[\]",
                r"ruby[\d.]*: No such file or directory -- ",
                r"sh: (?:line )?1: \S+: (?:command )?not found",
            ];
            pattern(&forms.join("|"))
        });
        static UNKNOWN_NAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"([\w$]+)['\)]? is not (?:a function|a constructor|defined)|undefined (?:local variable or )?method .(\w+)",
            )
        });
        let text = Some(&self.failure.text).filter(|_| !is_in_the_code)?;
        if STARTS_A_PROGRAM.is_match(code) && DID_NOT_START.is_match(text) && !DID_NOT_START.is_match(code) {
            return Some(
                "the program that it runs was not found; check its path, and the folder that it starts in".into(),
            );
        }
        let name = UNKNOWN_NAME
            .captures(text)
            .filter(|_| !UNKNOWN_NAME.is_match(code))?
            .iter()
            .skip(1)
            .flatten()
            .next()?
            .as_str();
        let has_it =
            |text: &str| text.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).any(|word| word == name);
        let mut sources =
            self.snapshot.0.keys().filter(|file| language_of(file).is_some() && self.is_implementation(file));
        (has_it(code) && !sources.any(|file| has_it(&self.gate.copy.text(self.snapshot, file))))
            .then(|| format!("the project has no `{name}`"))
    }

    fn is_implementation(&self, file: &str) -> bool {
        self.roles.of(file) != Role::Test && file != self.sealed.file && !file.starts_with(".forge/")
    }

    /// Sealing follows paths, and not the name under which one of the repository's packages is installed.
    fn uses_a_package_of_the_repository(&self, code: &str) -> bool {
        let Some((file, text, _)) = test_file::definition(self.test) else { return false };
        let names: HashSet<&str> = code.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).collect();
        let imports = Source::parse(file, text).map(|source| source.imports()).unwrap_or_default();
        let mut used = imports
            .iter()
            .filter(|(name, module)| names.contains(&**name) && !is_mocked(text, module) && !is_patched(code, name));
        used.any(|(_, module)| {
            self.snapshot.0.keys().filter(|file| self.is_implementation(file)).any(|file| self.provides(file, module))
        })
    }

    /// Whether `file` is the manifest of the package that `module` is in, or the top of that Python package.
    fn provides(&self, file: &str, module: &str) -> bool {
        if self.sealed.file.ends_with(".py") {
            let top = module.split('.').next().unwrap_or(module);
            return file.ends_with(".py") && file.trim_end_matches(".py").split('/').any(|step| step == top);
        }
        let is_a_manifest = ["package.json", "go.mod", "Cargo.toml"].contains(&paths::file_name(file));
        let name =
            if is_a_manifest { package_name(file, &self.gate.copy.text(self.snapshot, file)) } else { return false };
        !name.is_empty() && (paths::below(&name, module).is_some() || name.replace('-', "_") == module)
    }

    /// Whether the test starts a process, and its file names one of the project's programs, scripts or modules.
    fn runs_the_projects_program(&self, code: &str) -> bool {
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"\n]*"|'[^'\n]*'|`[^`\n]*`|%x.[^\n]*"#));
        static SCRIPT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w-]+)["']?\s*=\s*["']?[\w.]+:\w"#));
        let texts = QUOTED.find_iter(code).map(|text| text.as_str());
        let words: HashSet<&str> =
            texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))).collect();
        let is_named = |name: &str| !name.is_empty() && words.contains(name);
        let names_it = |file: &String| {
            let stem = paths::file_name(file).split('.').next().unwrap_or("");
            let is_a_package = ["__init__", "__main__", "main", "index"].contains(&stem);
            let is_a_manifest =
                ["pyproject.toml", "setup.py", "setup.cfg", "package.json"].contains(&paths::file_name(file));
            let declares_it = || {
                let text = self.gate.copy.text(self.snapshot, file);
                is_named(&package_name(file, &text)) || SCRIPT.captures_iter(&text).any(|script| is_named(&script[1]))
            };
            let is_a_program = language_of(file).is_some() || matches!(paths::extension(file), "" | "sh");
            (is_a_program && (is_named(stem) || (is_a_package && is_named(paths::file_name(paths::parent(file))))))
                || (is_a_manifest && declares_it())
        };
        let is_built_by_cargo = code.contains("CARGO_BIN_EXE_") || code.contains("cargo_bin");
        is_built_by_cargo
            || (STARTS_A_PROGRAM.is_match(code)
                && (LAUNCHERS.into_iter().any(is_named)
                    || self.snapshot.0.keys().filter(|file| self.is_implementation(file)).any(names_it)))
    }

    /// A data file that a test never brought along is its own mistake, whoever tries to open it.
    fn lacks_no_file(&self, code: &str, is_in_the_code: bool) -> OrRefused<()> {
        let Some(named) = self.failure.missing_file() else { return Ok(()) };
        let inside = paths::from_disk(&self.gate.copy.root, Path::new(named));
        let relative = (!paths::is_outside(named)).then(|| paths::join(&self.sealed.project.dir, named));
        let Some(path) = inside.or(relative) else { return Ok(()) };
        let is_left_out = self.gate.copy.origin.left_out().any(|dir| paths::below(dir, &path).is_some());
        if is_left_out {
            return Err(Refusal::Confined(format!("copies lack the ignored file {path}, unless `include` names it")));
        }
        let is_its_data = (!is_in_the_code || self.roles.of(&path) == Role::Test) && !EXPECTS_AN_ERROR.is_match(code);
        match is_its_data && !self.snapshot.0.contains_key(&path) {
            true => Err(Refusal::Errored(format!(
                "{path} is not there. A data file has to lie among the tests, be named in the test, and not be ignored by git; \
                 a file that the code should write needs an assertion that it exists"
            ))),
            false => Ok(()),
        }
    }

    fn is_not_the_sandboxs_doing(&self, code: &str) -> OrRefused<()> {
        static READ_ONLY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)read-?only ?file ?system|EROFS"));
        static OTHER_DEVICE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)cross-device|EXDEV|CrossesDevices"));
        let (confinement, text) = (&self.gate.context.confinement, &self.failure.text);
        if confinement.sandbox.is_some() && READ_ONLY.is_match(text) && !READ_ONLY.is_match(code) {
            return Err(Refusal::Confined(format!(
                "it writes outside the project and the temporary folder\n{}",
                tail(text, 10)
            )));
        }
        if confinement.sandbox.is_some() && OTHER_DEVICE.is_match(text) && !OTHER_DEVICE.is_match(code) {
            let why = "there the project and the temporary folder are two devices; keep its files within one of them";
            return Err(Refusal::Confined(format!("{why}\n{}", tail(text, 10))));
        }
        match confinement.hidden_env.iter().find(|name| text.contains(*name) && !code.contains(*name)) {
            Some(name) => Err(Refusal::Confined(format!("it needs {name}, and generated tests get no keys"))),
            None => Ok(()),
        }
    }
}

fn is_mocked(text: &str, module: &str) -> bool {
    ["mock(", "Mock(", "patch("]
        .iter()
        .any(|call| ['"', '\''].iter().any(|quote| text.contains(&format!("{call}{quote}{module}"))))
}

/// Whether `code` has replaced each member of `name` that it uses.
fn is_patched(code: &str, name: &str) -> bool {
    let is_replaced = |member: &str| {
        [format!("({name}, \"{member}\""), format!("({name}, '{member}'"), format!("{name}.{member} = ")]
            .iter()
            .any(|form| code.contains(form))
    };
    let start = format!("{name}.");
    let mut members =
        code.split(&start).skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    code.contains(&start) && members.all(is_replaced)
}
