//! Confirms a renaming against the implementation: the old name is gone, and the new one was not there before.
//!
//! It searches the text for definitions. A false match only means that the change needs an approval.

use crate::error::Result;
use crate::paths;
use crate::roles::{Language, Role, Roles};
use crate::seal::among;
use crate::tree::Tree;
use regex::Regex;
use std::sync::Arc;

/// `NAME` stands for the name.
const DEFINITIONS: [&str; 6] = [
    r"\b(def|fn|func|function\*?|class|struct|enum|trait|type|interface|module|as|alias|macro_rules!)\s+(\([^)]*\)\s*)?(self\.|[\w:]+::)?NAME([^\w?!]|$)",
    r"^(export |pub(\(\w+\))? )?(const |let |var |static )?NAME\s*(:[^=]*)?=",
    r"\b(self|this|exports|prototype)\.NAME\s*=[^=]",
    r"^\s*((pub(\(\w+\))?|async|static|get|readonly|public|private) )*NAME(\(.*\).*\{|\??: )",
    r"\b(attr_\w+|alias_method|define_method)\b.*:NAME\b",
    r"^(module\.exports\s*=|export)\s*\{.*\bNAME\s*:",
];
/// Constants, variants and Go's fields.
const CAPITALISED: &str = r"^\s*((pub|const|static|var) )*NAME(\s*[,({=:]|\s+[\w\[*])";
const MODULES: &str = r"\bmod\s+NAME\b";

/// The project's files when the lock last held, and now.
pub struct Implementation<'a> {
    pub before: &'a Tree,
    pub now: &'a Tree,
    pub project: &'a str,
}

/// The segments of a module's name as `file` writes it. An empty first segment stands for the repository's root.
pub fn steps_of(file: &str, written: &str) -> Vec<String> {
    let is_dotted = Language::of(file) == Some(Language::Python) || written.contains("::");
    let name = written.trim_start_matches('.');
    let path = match written.len() - name.len() {
        0 if is_dotted => name.replace("::", "/").replace('.', "/"),
        0 => name.trim_start_matches(['@', '~', '#', '/']).to_owned(),
        dots if is_dotted => {
            format!("/{}", paths::join(file, &format!("{}{}", "../".repeat(dots), name.replace('.', "/"))))
        }
        _ => format!("/{}", paths::join(paths::parent(file), written)),
    };
    stem(&path).trim_end_matches("/index").split('/').map(str::to_owned).collect()
}

fn stem(path: &str) -> &str {
    path.rsplit_once('.').filter(|_| Language::of(path).is_some()).map_or(path, |(stem, _)| stem)
}

impl Implementation<'_> {
    fn code(&self, tree: &Tree) -> Arc<Vec<String>> {
        let list = |tree: &Tree| -> Result<Vec<String>> {
            Ok(tree.list(self.project, "**")?.iter().filter(|file| Language::of(file).is_some()).cloned().collect())
        };
        tree.without_ignored().memo(&format!("code\0{}", self.project), list).unwrap_or_default()
    }

    /// The implementation's file, for each line that defines `name` in one of the `ways`.
    fn definitions(&self, tree: &Tree, name: &str, ways: &[&str]) -> Arc<Vec<String>> {
        let search = |tree: &Tree| {
            let (roles, pattern) = (Roles::of_tree(tree)?, ways.join("|").replace("NAME", &regex::escape(name)));
            let (pattern, mut found) = (std::cell::LazyCell::new(|| Regex::new(&pattern).ok()), Vec::new());
            for file in self.code(tree).iter().filter(|file| roles.within(self.project, file) == Role::Implementation) {
                let text = tree.text(file).ok().flatten().unwrap_or_default();
                let lines =
                    text.lines().filter(|line| line.contains(name) && !line.trim_start().starts_with(['#', '/', '*']));
                found.extend(
                    lines.filter(|line| pattern.as_ref().is_some_and(|it| it.is_match(line))).map(|_| file.clone()),
                );
            }
            Ok(found)
        };
        tree.memo(&format!("definitions\0{}\0{name}\0{}", self.project, ways.len()), search).unwrap_or_default()
    }

    fn items(&self, tree: &Tree, name: &str) -> Arc<Vec<String>> {
        let capitalised = name.starts_with(char::is_uppercase).then_some(CAPITALISED);
        self.definitions(tree, name, &Vec::from_iter(DEFINITIONS.into_iter().chain(capitalised)))
    }

    pub fn renamed(&self, old: &str, new: &str) -> bool {
        let is_replaced = |count: &dyn Fn(&Tree, &str) -> usize| {
            count(self.before, old) > 0
                && count(self.now, old) == 0
                && count(self.before, new) == 0
                && count(self.now, new) > 0
        };
        is_replaced(&|tree, name| self.items(tree, name).len())
            || is_replaced(&|tree, name| self.definitions(tree, name, &[MODULES]).len())
            || self.items(self.before, old).is_empty() && self.has_moved_whole(&[old.to_owned()], &[new.to_owned()])
    }

    pub fn had_defined(&self, name: &str) -> bool {
        !self.items(self.before, name).is_empty()
    }

    /// Whether `step`, the first segment of a module's name, was a file or folder of the implementation.
    pub fn had_module(&self, step: &str) -> bool {
        step.is_empty() || self.code(self.before).iter().any(|file| stem(file).split('/').any(|it| it == step))
    }

    /// Whether `name` is defined in `home`, which is a file or a folder.
    pub fn is_defined_in(&self, home: &str, name: &str) -> bool {
        let is_home = |file: &String| file == home || paths::parent(file) == home;
        let has_word = |file: &String| is_home(file) && self.now.glance(file).is_some_and(|text| text.contains(name));
        self.code(self.now).iter().any(has_word)
            && self.definitions(self.now, name, &DEFINITIONS[..2]).iter().any(is_home)
    }

    /// Whether an old and a new qualified name refer to the same item of the implementation.
    pub fn is_the_same(&self, old: &[String], new: &[String]) -> bool {
        let (Some((name, module)), Some((new_name, new_module))) = (old.split_last(), new.split_last()) else {
            return false;
        };
        if name != new_name && !self.renamed(name, new_name) {
            return self.has_moved_whole(old, new);
        }
        let (before, now) = (self.items(self.before, name), self.items(self.now, new_name));
        let holds = |module: &[String], files: &[String]| {
            // A Rust path starts with its crate, which no folder need be named after.
            let is_in_the_crate = old[0] == new[0] || module.first().is_some_and(|it| among("self crate", it));
            let inner = module.iter().skip(usize::from(is_in_the_crate)).filter(|step| !step.is_empty());
            let folder: String = inner.map(|step| format!("/{step}")).collect();
            matches!(files, [only] if format!("/{}/", stem(only)).contains(&format!("{folder}/")))
        };
        module == new_module
            || holds(module, &before) && holds(new_module, &now)
            || self.has_moved_whole(module, new_module)
            || self.has_moved_whole(old, new)
    }

    /// The present files of code that `steps` may name, themselves or by their folder.
    pub fn files(&self, steps: &[String]) -> Vec<String> {
        self.files_in(self.now, steps)
    }

    fn files_in(&self, tree: &Tree, steps: &[String]) -> Vec<String> {
        let end = steps.join("/");
        let fits = |path: &str| match end.strip_prefix('/') {
            Some(whole) => whole == path,
            None => path.strip_suffix(&end).is_some_and(|rest| rest.is_empty() || rest.ends_with('/')),
        };
        self.code(tree).iter().filter(|file| fits(stem(file)) || fits(paths::parent(file))).cloned().collect()
    }

    /// Whether a file or folder on the way to `old` is gone, and one on the way to `new` has taken its place.
    pub fn has_moved_whole(&self, old: &[String], new: &[String]) -> bool {
        let shared = old.iter().rev().zip(new.iter().rev()).take_while(|(one, other)| one == other).count();
        let exists = |tree: &Tree, steps: &[String]| !self.files_in(tree, steps).is_empty();
        (0..=shared.min(old.len().min(new.len()).saturating_sub(1))).filter(|_| !old.is_empty() && !new.is_empty()).any(
            |cut| {
                let (old, new) = (&old[..old.len() - cut], &new[..new.len() - cut]);
                exists(self.before, old) && !exists(self.now, old) && exists(self.now, new) && !exists(self.before, new)
            },
        )
    }

    /// For two of Go's import paths: the module has a new path, or the package a new folder.
    pub fn is_the_same_package(&self, old: &str, new: &str) -> bool {
        let folders = self.folder_of_package(self.before, old).zip(self.folder_of_package(self.now, new));
        folders.is_some_and(|(old, new)| old == new || self.has_moved_whole(&old, &new))
    }

    /// The steps to the folder of a Go package, if it is the project's own.
    pub fn folder_of_package(&self, tree: &Tree, import: &str) -> Option<Vec<String>> {
        let manifest = tree.text(&paths::join(self.project, "go.mod")).ok()??;
        let module = manifest.lines().find_map(|line| line.strip_prefix("module "))?.trim().trim_matches('"');
        Some(steps_of("", &format!("./{}", paths::join(self.project, paths::below(module, import)?))))
    }

    /// For two paths from `folder` in a setting: all code below the old one, which is gone, is below the new one.
    pub fn has_moved(&self, folder: &str, old: &str, new: &str) -> bool {
        let [old, new] = [old, new].map(|path| {
            let fixed = path.trim_start_matches("<rootDir>/").split(['*', '$']).next().unwrap_or(path);
            (paths::join(folder, fixed), path[path.find(['*', '$']).unwrap_or(path.len())..].to_owned())
        });
        let (before, now) = (self.code(self.before), self.code(self.now));
        let below = |file: &'_ String| {
            if *file == old.0 { Some(String::new()) } else { paths::below(&old.0, file).map(str::to_owned) }
        };
        let mut moved = before.iter().filter_map(below).map(|rest| paths::join(&new.0, &rest)).peekable();
        old.1 == new.1
            && moved.peek().is_some()
            && moved.all(|file| now.contains(&file) && !before.contains(&file))
            && !now.iter().any(|file| below(file).is_some())
    }
}
