//! Repository paths: text, relative to the root, with forward slashes. The root itself is the empty path.

use std::path::Path;

/// Resolves `relative` against `dir`, folding `.` and `..`. A result outside the repository starts with `..`.
pub fn join(dir: &str, relative: &str) -> String {
    let mut steps: Vec<&str> = Vec::new();
    for step in dir.split('/').chain(relative.split('/')) {
        match step {
            "" | "." => {}
            ".." if steps.last().is_some_and(|last| *last != "..") => {
                steps.pop();
            }
            _ => steps.push(step),
        }
    }
    steps.join("/")
}

pub fn is_outside(path: &str) -> bool {
    path == ".." || path.starts_with("../") || Path::new(path).is_absolute()
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The text after the last dot of the file's name, or nothing.
pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// `dir`, then each folder above it, ending with the root.
pub fn ancestors(dir: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(dir), |dir| (!dir.is_empty()).then(|| parent(dir)))
}

/// `path` as seen from `dir`, if it is `dir` or lies below it.
pub fn below<'a>(dir: &str, path: &'a str) -> Option<&'a str> {
    match path.strip_prefix(dir)? {
        rest if dir.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

/// The way from the folder `from` to `to`, climbing with `..` where needed.
pub fn relative(from: &str, to: &str) -> String {
    let (climbs, rest) =
        ancestors(from).enumerate().find_map(|(up, dir)| Some((up, below(dir, to)?))).unwrap_or((0, to));
    format!("{}{rest}", "../".repeat(climbs)).trim_end_matches('/').to_owned()
}

/// The repository path of a file below `root`.
pub fn from_disk(root: &Path, path: &Path) -> Option<String> {
    let steps: Option<Vec<&str>> = path.strip_prefix(root).ok()?.iter().map(|step| step.to_str()).collect();
    Some(join("", &steps?.join("/")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn join_folds_dots_and_shows_an_escape() {
        assert_eq!(join("a/b", "../c/./d"), "a/c/d");
        assert!(is_outside(&join("a", "../../x")));
    }

    #[test]
    fn below_compares_whole_steps() {
        assert_eq!(below("a", "a/b"), Some("b"));
        assert_eq!(below("a", "ab/c"), None);
        assert_eq!(below("", "a"), Some("a"));
    }

    #[test]
    fn relative_climbs() {
        assert_eq!(relative("crates/x", ".forge/rust"), "../../.forge/rust");
        assert_eq!(relative("a/b", "a"), "..");
        assert_eq!(relative("", "a"), "a");
    }
}
