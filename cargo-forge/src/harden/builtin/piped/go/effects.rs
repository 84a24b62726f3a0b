//! Go has no hook on system calls, so a function whose text names an effect is made to refuse.

use super::build::Package;
use crate::harden::gate::pattern;
use regex::Regex;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The standard library's ways to files, processes, the network and waiting, by import path.
const STANDARD: [(&str, &str); 11] = [
    (
        "os",
        r"Ch|Create|CopyFS|Exit|FindProcess|L?[cC]hown|Link|Mkdir|NewFile|Open|Pipe|Read|Remove|Rename|StartProcess|Symlink|Truncate|Write|Stdin",
    ),
    ("io/ioutil", r"(?:Read|Write|Temp)(?:File|Dir)"),
    ("path/filepath", "Walk|Glob"),
    ("os/exec", r"\w"),
    ("os/signal", r"\w"),
    ("syscall", r"[A-Z][a-z]\w*\("),
    ("net", "Dial|Listen|Lookup|Resolve"),
    ("net/http", r"Get\(|Post|Head\(|Listen|Serve|Default(?:Client|Transport)|Client\b"),
    ("database/sql", "Open"),
    ("log", "Fatal"),
    ("time", r"Sleep|After\(|Tick"),
];

/// The dependencies that may change files or start processes: their names, by import path.
pub struct Effects(BTreeMap<String, String>);

impl Effects {
    /// `packages` has each after all that it imports.
    pub fn of_dependencies(packages: &[Package]) -> Self {
        static CHANGES: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"\bos\.(?:Ch|Link|Mkdir|Remove|Rename|StartProcess|Symlink|Truncate)|\bexec\.Command|\b(?:syscall|unix)\.(?:Kill|Unlink|R?mdir|Rename)",
            )
        });
        let mut found = BTreeMap::new();
        for package in packages.iter().filter(|it| it.dep_only && !it.standard) {
            let changes = |file: &String| {
                std::fs::read_to_string(package.dir.join(file)).is_ok_and(|text| CHANGES.is_match(&text))
            };
            if package.imports.iter().any(|path| found.contains_key(path)) || package.go_files.iter().any(changes) {
                found.insert(package.import_path.clone(), package.name.clone());
            }
        }
        Self(found)
    }

    /// What names an effect in a package whose files have these texts.
    pub fn within(&self, texts: &[String]) -> Regex {
        static IMPORT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?m)^\s*(?:import\s+)?(?:([\w.]+)\s+)?"([^"\n]+)"\s*(?://.*)?$"#));
        let mut uses = vec![r"\bC\.\w".to_owned()];
        for import in texts.iter().flat_map(|text| IMPORT.captures_iter(text)) {
            let standard = STANDARD
                .iter()
                .find(|(path, _)| *path == &import[2])
                .map(|(path, names)| (crate::paths::file_name(path), *names));
            let Some((name, members)) = standard.or_else(|| Some((&**self.0.get(&import[2])?, r"\w"))) else {
                continue;
            };
            let name = import.get(1).map_or(name, |alias| alias.as_str());
            uses.push(if name == "." {
                format!(r"\b(?:{members})")
            } else {
                format!(r"\b{}\.(?:{members})", regex::escape(name))
            });
        }
        uses.sort();
        uses.dedup();
        // Tests replace such a variable, so code often calls through one.
        let alias = pattern(&format!(r"(?m)^(?:var |\t)(\w+)\s*= &?(?:{})", uses.join("|")));
        let aliases =
            texts.iter().flat_map(|text| alias.captures_iter(text)).map(|found| format!(r"\b{}[(.]", &found[1]));
        pattern(&Vec::from_iter(uses.iter().cloned().chain(aliases)).join("|"))
    }
}
