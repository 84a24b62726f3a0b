//! Which files a runner takes for test files.

use super::config::Config;
use super::{evaluate, options};
use crate::paths;
use crate::seal::javascript::{Runner, is_code};
use regex::Regex;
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
                reach.require(folder.and_then(|folder| glob_pattern(&paths::join(folder, "**"))).into_iter().collect());
                reach
            }
        };
        Self { projects: projects.iter().map(of_project).collect(), ..Self::default() }
    }

    fn of_one(config: &Config) -> Self {
        let mut reach = Self::default();
        let words = options::values(&config.arguments, "");
        let globs = |globs: &[&str]| -> Vec<Regex> {
            globs.iter().filter_map(|glob| glob_pattern(&config.path(glob))).collect()
        };
        let regexes = |sources: &[&str]| -> Vec<Regex> {
            let root = regex::escape(format!("/{}", config.root).trim_end_matches('/'));
            sources
                .iter()
                .filter_map(|source| {
                    Regex::new(&source.replace("<rootDir>", &format!("^{root}")).replace(r"\/", "/")).ok()
                })
                .collect()
        };
        // Where part of a list is unknown, the convention stands in for it.
        let list = |key: &'static str, default: &[&'static str]| {
            let own = &config.options()[key];
            let is_partial = own.is_null() || own.as_array().is_some_and(|items| items.iter().any(Value::is_null));
            let mut found = config.strings(key);
            if is_partial && (found.is_empty() || own.is_array()) {
                found.extend(default);
            }

            found
        };
        let (included, filters) = match config.runner {
            Runner::Jest => {
                let by_regex = config.strings("testRegex");
                let (negated, matching): (Vec<&str>, _) =
                    list("testMatch", if by_regex.is_empty() { &[BY_NAME, BY_FOLDER][..] } else { &[] })
                        .iter()
                        .partition(|glob| glob.starts_with('!'));
                reach.excluded = regexes(
                    &[config.strings("testPathIgnorePatterns"), config.strings("modulePathIgnorePatterns")].concat(),
                );
                reach.excluded.extend(globs(&negated.iter().map(|glob| &glob[1..]).collect::<Vec<_>>()));
                reach
                    .require(config.strings("roots").iter().flat_map(|root| globs(&[&format!("{root}/**")])).collect());
                let mut included = [globs(&matching), regexes(&by_regex)].concat();
                // A pattern that looks around is beyond the regex crate.
                if included.is_empty() {
                    included = globs(&[BY_NAME]);
                }
                (included, regexes(&words))
            }
            Runner::Vitest => {
                let dir = config.strings("dir").pop().unwrap_or(".");
                let below = |found: Vec<&str>| {
                    found
                        .iter()
                        .flat_map(|glob| {
                            globs(&[&if glob.starts_with('<') { (*glob).to_owned() } else { format!("{dir}/{glob}") }])
                        })
                        .collect()
                };
                let (negated, matching): (Vec<&str>, _) =
                    list("include", &[BY_NAME]).iter().partition(|glob| glob.starts_with('!'));
                let excluded = config.strings("exclude").into_iter().chain(negated.iter().map(|glob| &glob[1..]));
                reach.excluded = excluded.flat_map(|glob| below(vec![glob, &format!("{glob}/**")])).collect();
                if config.options()["browser"]["enabled"] == true {
                    reach.excluded.extend(globs(&["**"]));
                }
                (
                    below(matching),
                    words
                        .iter()
                        .filter_map(|word| Regex::new(&regex::escape(word.trim_start_matches("./"))).ok())
                        .collect(),
                )
            }
            Runner::Mocha => {
                let mut extensions: Vec<&str> = config
                    .strings("extension")
                    .iter()
                    .flat_map(|list| list.split(','))
                    .map(|name| name.trim_start_matches('.'))
                    .collect();
                if extensions.is_empty() {
                    extensions = vec!["js", "cjs", "mjs"];
                }
                let is_recursive = config.options()["recursive"] == true
                    || config.arguments.iter().any(|argument| argument.name == "recursive");
                let inside = format!("{}*.@({})", if is_recursive { "**/" } else { "" }, extensions.join("|"));
                let mut specs = [list("spec", &[]), config.strings("_"), words].concat();
                if specs.is_empty() {
                    specs = vec![if config.options().get("spec").is_some() { BY_NAME } else { "test" }];
                }
                reach.excluded = globs(&[config.strings("ignore"), config.strings("exclude")].concat());
                let forms = |spec: &&str| {
                    globs(&[&format!("{spec}?(.@({}))", extensions.join("|")), &format!("{spec}/{inside}")])
                };
                ([specs, config.strings("file")].concat().iter().flat_map(forms).collect(), Vec::new())
            }
            Runner::NodeTest => {
                let named = "**/@(test|test-*|*[._-]test).?([cm])[jt]s";
                let forms = |word: &&str| {
                    let in_folder = if paths::file_name(word.trim_end_matches('/')) == "test" {
                        "**/*.?([cm])[jt]s"
                    } else {
                        named
                    };
                    globs(&[word, &format!("{word}/{in_folder}")])
                };
                (
                    if words.is_empty() {
                        globs(&[named, "**/test/**/*.?([cm])[jt]s"])
                    } else {
                        words.iter().flat_map(forms).collect()
                    },
                    Vec::new(),
                )
            }
        };
        reach.required.push(included);
        reach.require(filters);
        reach
    }

    fn require(&mut self, patterns: Vec<Regex>) {
        self.required.extend((!patterns.is_empty()).then_some(patterns));
    }

    pub fn includes(&self, file: &str) -> bool {
        let path = format!("/{file}");
        let matches = |patterns: &Vec<Regex>| patterns.iter().any(|pattern| pattern.is_match(&path));
        may_hold_tests(file)
            && (self.projects.is_empty() || self.projects.iter().any(|project| project.includes(file)))
            && self.required.iter().all(matches)
            && !matches(&self.excluded)
    }
}

pub fn may_hold_tests(file: &str) -> bool {
    is_code(file) && !file.ends_with(".d.ts") && !file.split('/').any(|step| matches!(step, "node_modules" | ".forge"))
}

/// A glob as these runners read it. globset lacks their groups: `@(a|b)`, `?(x)`, `+(a)`.
fn glob_pattern(glob: &str) -> Option<Regex> {
    let (mut source, mut closers) = ("^/".to_owned(), Vec::new());
    let mut rest = glob;
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        match character {
            '*' if rest.starts_with("**/") => (source, length) = (source + "(?:.*/)?", 3),
            '*' if rest == "**" => (source, length) = (source + ".*", 2),
            '!' if rest.starts_with("!(") => (source, length) = (source + "[^/]*", rest.find(')')? + 1),
            '?' | '*' | '+' | '@' if rest[1..].starts_with('(') => {
                closers.push(format!("){character}").replace('@', ""));
                (source, length) = (source + "(?:", 2);
            }
            '(' | '{' => {
                closers.push(")".to_owned());
                source += "(?:";
            }
            ')' | '}' => source += &closers.pop()?,
            '|' | ',' if !closers.is_empty() => source.push('|'),
            '[' => {
                length = rest.find(']')? + 1;
                source += &rest[..length].replacen("[!", "[^", 1);
            }
            '*' => source += "[^/]*",
            '?' => source += "[^/]",
            _ => source += &regex::escape(&rest[..length]),
        }
        rest = &rest[length..];
    }
    Regex::new(&(source + "$")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_have_groups_and_classes() {
        let pattern = glob_pattern("app/**/?(*.)+(spec|test).{js,[mc]ts}").unwrap();
        for (path, expected) in
            [("/app/test.js", true), ("/app/a/b.spec.mts", true), ("/app/atest.js", false), ("/b.test.js", false)]
        {
            assert_eq!(pattern.is_match(path), expected, "{path}");
        }
        assert!(glob_pattern("a)").is_none());
    }
}
