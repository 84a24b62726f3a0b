//! Which files a runner treats as test files.

use super::config::Config;
use super::{evaluate, glob};
use crate::paths;
use crate::seal::javascript::{Runner, is_code};
use fancy_regex::Regex;
use serde_json::Value;

const BY_NAME: &str = "**/?(*.)@(test|spec).?([cm])[jt]s?(x)";
const BY_FOLDER: &str = "**/__tests__/**/*.?([cm])[jt]s?(x)";

/// Patterns for repository paths with a slash in front.
#[derive(Debug, Default)]
pub struct Reach {
    /// A file must match one pattern of every group.
    required: Vec<Vec<Regex>>,
    excluded: Vec<Regex>,
    /// In a workspace, one of these must take the file as well.
    projects: Vec<Reach>,
}

impl Reach {
    pub fn of(config: &Config) -> Self {
        let Some(projects) = config.options()["projects"].as_array() else { return Self::of_one(config) };
        let of_project = |project: &Value| match project {
            Value::Object(_) => {
                let inherits = project.get("extends").is_some_and(|parent| parent != false);
                let whole =
                    evaluate::merged(if inherits { config.whole.clone() } else { Value::Null }, project.clone());
                let roots = [&project["rootDir"], &project["test"]["root"], &project["root"]];
                let root = roots
                    .iter()
                    .find_map(|root| root.as_str())
                    .map_or_else(|| config.root.clone(), |root| config.path(root));
                Self::of_one(&Config { whole, root, ..config.clone() })
            }
            // A folder without a config of its own has the runner's defaults.
            _ => {
                let mut reach = Self::of_one(&Config { whole: Value::Null, ..config.clone() });
                let place = project.as_str().map(|place| config.path(place));
                let folder = place
                    .as_deref()
                    .map(|place| if paths::file_name(place).contains("config") { paths::parent(place) } else { place });
                reach
                    .require(folder.and_then(|folder| glob::pattern(&paths::join(folder, "**"))).into_iter().collect());
                reach
            }
        };
        Self { projects: projects.iter().map(of_project).collect(), ..Self::default() }
    }

    fn of_one(config: &Config) -> Self {
        match config.runner {
            Runner::Jest => Self::of_jest(config),
            Runner::Vitest => Self::of_vitest(config),
            Runner::Mocha => Self::of_mocha(config),
            Runner::NodeTest => Self::of_node_test(config),
        }
    }

    fn new(included: Vec<Regex>, excluded: Vec<Regex>) -> Self {
        Self { required: vec![included], excluded, projects: Vec::new() }
    }

    fn of_jest(config: &Config) -> Self {
        let by_regex = config.strings("testRegex");
        let usual: &[&str] = if by_regex.is_empty() { &[BY_NAME, BY_FOLDER] } else { &[] };
        let (matching, negated) = split_negated(list_or(config, "testMatch", usual));
        let mut included = [globs(config, matching), jest_regexes(config, &by_regex)].concat();
        // None of the patterns could be read.
        if included.is_empty() {
            included = globs(config, [BY_NAME]);
        }
        let ignored = [config.strings("testPathIgnorePatterns"), config.strings("modulePathIgnorePatterns")].concat();
        let mut reach = Self::new(included, [jest_regexes(config, &ignored), globs(config, negated)].concat());
        reach.require(globs(config, config.strings("roots").iter().map(|root| format!("{root}/**"))));
        reach.require(jest_regexes(config, &config.words()));
        reach
    }

    fn of_vitest(config: &Config) -> Self {
        let dir = config.strings("dir").pop().unwrap_or(".");
        let in_dir = |glob: &str| if glob.starts_with('<') { glob.to_owned() } else { format!("{dir}/{glob}") };
        let (matching, negated) = split_negated(list_or(config, "include", &[BY_NAME]));
        let ignored = config.strings("exclude").into_iter().chain(negated).map(in_dir);
        let mut excluded = globs(config, ignored.flat_map(|glob| [format!("{glob}/**"), glob]));
        if config.options()["browser"]["enabled"] == true {
            excluded.extend(globs(config, ["**"]));
        }
        let mut reach = Self::new(globs(config, matching.into_iter().map(in_dir)), excluded);
        let anywhere = |word: &str| Regex::new(&fancy_regex::escape(word.trim_start_matches("./"))).ok();
        reach.require(config.words().into_iter().filter_map(anywhere).collect());
        reach
    }

    fn of_mocha(config: &Config) -> Self {
        let named = config.strings("extension").into_iter().flat_map(|list| list.split(','));
        let named: Vec<&str> = named.map(|name| name.trim_start_matches('.')).collect();
        let extensions = if named.is_empty() { "js|cjs|mjs".to_owned() } else { named.join("|") };
        let is_recursive = config.options()["recursive"] == true
            || config.arguments.iter().any(|argument| argument.name == "recursive");
        let depth = if is_recursive { "**/" } else { "" };
        let mut specs = [config.strings("spec"), config.strings("_"), config.words()].concat();
        if specs.is_empty() {
            specs.push(if config.options().get("spec").is_some() { BY_NAME } else { "test" });
        }
        specs.extend(config.strings("file"));
        let forms = |spec: &str| [format!("{spec}?(.@({extensions}))"), format!("{spec}/{depth}*.@({extensions})")];
        let ignored = [config.strings("ignore"), config.strings("exclude")].concat();
        Self::new(globs(config, specs.into_iter().flat_map(forms)), globs(config, ignored))
    }

    fn of_node_test(config: &Config) -> Self {
        const NAMED: &str = "**/@(test|test-*|*[._-]test).?([cm])[jt]s";
        const ANY: &str = "**/*.?([cm])[jt]s";
        let forms = |word: &str| {
            let inside = if paths::file_name(word.trim_end_matches('/')) == "test" { ANY } else { NAMED };
            [word.to_owned(), format!("{word}/{inside}")]
        };
        let mut included: Vec<String> = config.words().into_iter().flat_map(forms).collect();
        if included.is_empty() {
            included = vec![NAMED.to_owned(), format!("**/test/{ANY}")];
        }
        Self::new(globs(config, included), Vec::new())
    }

    fn require(&mut self, patterns: Vec<Regex>) {
        self.required.extend((!patterns.is_empty()).then_some(patterns));
    }

    pub fn includes(&self, file: &str) -> bool {
        let path = format!("/{file}");
        let matches = |patterns: &Vec<Regex>| patterns.iter().any(|pattern| pattern.is_match(&path).unwrap_or(false));
        may_hold_tests(file)
            && (self.projects.is_empty() || self.projects.iter().any(|project| project.includes(file)))
            && self.required.iter().all(matches)
            && !matches(&self.excluded)
    }
}

pub fn may_hold_tests(file: &str) -> bool {
    is_code(file) && !file.ends_with(".d.ts") && !file.split('/').any(|step| matches!(step, "node_modules" | ".forge"))
}

fn globs(config: &Config, written: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Regex> {
    written.into_iter().filter_map(|one| glob::pattern(&config.path(one.as_ref()))).collect()
}

fn jest_regexes(config: &Config, sources: &[&str]) -> Vec<Regex> {
    let root = format!("^{}", fancy_regex::escape(format!("/{}", config.root).trim_end_matches('/')));
    let compile = |source: &&str| Regex::new(&source.replace("<rootDir>", &root).replace(r"\/", "/")).ok();
    sources.iter().filter_map(compile).collect()
}

/// The strings of an option. Where it is missing, or part of it is unknown, the `usual` ones stand in.
fn list_or<'a>(config: &'a Config, key: &str, usual: &[&'a str]) -> Vec<&'a str> {
    let mut found = config.strings(key);
    let needs_usual = match &config.options()[key] {
        Value::Null => found.is_empty(),
        Value::Array(items) => items.iter().any(Value::is_null),
        _ => false,
    };
    if needs_usual {
        found.extend(usual);
    }
    found
}

/// The plain globs, and those that begin with `!`, without it.
fn split_negated(mut written: Vec<&str>) -> (Vec<&str>, Vec<&str>) {
    let negated = written.iter().filter_map(|glob| glob.strip_prefix('!')).collect();
    written.retain(|glob| !glob.starts_with('!'));
    (written, negated)
}
