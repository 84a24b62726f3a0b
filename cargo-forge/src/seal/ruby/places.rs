//! The paths that expressions such as `File.join(__dir__, "fixtures", name)` stand for.

use super::ast::{Kind, Node};
use crate::paths;

/// Stands for text that only a run would tell.
pub const UNKNOWN: char = '\0';

/// A path that starts with `/` counts from the repository's root. Any other is relative to something unknown.
pub type Place = String;

/// Where an expression was written.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub file: &'a str,
    pub project: &'a str,
}

impl Origin<'_> {
    /// Every path that the code below `node` spells out.
    pub fn places(self, node: &Node) -> Vec<Place> {
        let mut places = Vec::new();
        node.walk(&mut |node| {
            if !matches!(node.kind, Kind::Call | Kind::Text | Kind::Template) {
                return true;
            }
            let place = self.evaluate(node);
            let is_path = place.len() < 256 && place.contains(['/', '.']) && !place.contains('\n');
            places.extend(is_path.then_some(place));
            !is_path
        });
        places
    }

    pub fn evaluate(self, node: &Node) -> Place {
        self.evaluate_within(node, 12)
    }

    fn evaluate_within(self, node: &Node, depth: usize) -> Place {
        let Some(depth) = depth.checked_sub(1) else { return UNKNOWN.into() };
        let evaluate = |node: &Node| self.evaluate_within(node, depth);
        let on_file = node.is_called_on(&["File"]);
        let operands = || node.receiver().filter(|_| !on_file).into_iter().chain(node.arguments()).map(evaluate);
        match (node.kind, node.text.as_str()) {
            // An absolute path lies outside the repository, unless something else comes before it.
            (Kind::Text, text) if text.starts_with('/') => format!("{UNKNOWN}{text}"),
            (Kind::Text, text) => text.to_owned(),
            (Kind::Template | Kind::List, _) => concatenate(node.children.iter().map(evaluate), ""),
            (Kind::Call | Kind::Other, "__FILE__") => format!("/{}", self.file),
            (Kind::Call, "__dir__") => format!("/{}", paths::parent(self.file)),
            (Kind::Call, "root" | "pwd") if node.receiver().is_some() => format!("/{}", self.project),
            (Kind::Call, "+") => concatenate(operands(), ""),
            (Kind::Call, "join" | "/") if on_file || !node.arguments().is_empty() => concatenate(operands(), "/"),
            (Kind::Call, "dirname" | "parent") => operands().next().map_or(UNKNOWN.into(), |path| path + "/.."),
            (Kind::Call, "expand_path" | "absolute_path" | "realpath") => {
                concatenate(operands().collect::<Vec<_>>().into_iter().rev(), "/")
            }
            (Kind::Call, "to_s" | "freeze") => operands().next().unwrap_or(UNKNOWN.into()),
            (Kind::Call, "Pathname" | "new") if node.is_command() || node.is_called_on(&["Pathname"]) => {
                node.arguments().first().map_or(UNKNOWN.into(), evaluate)
            }
            _ => UNKNOWN.into(),
        }
    }
}

fn concatenate(pieces: impl Iterator<Item = Place>, separator: &str) -> Place {
    let mut whole: Option<Place> = None;
    for piece in pieces {
        whole = Some(match whole {
            None => piece,
            Some(start) if piece.starts_with("\0/") && separator.is_empty() => start + &piece[1..],
            Some(start) => format!("{start}{separator}{piece}"),
        });
    }
    whole.unwrap_or_default()
}

/// The repository paths that `place` may mean. An unknown or missing start is tried as each of `bases`.
pub fn candidates(place: &str, bases: &[&str]) -> Vec<String> {
    let found = match place.strip_prefix('/') {
        Some(anchored) => vec![paths::join("", anchored)],
        None => {
            let relative = place.strip_prefix("\0/").unwrap_or(place);
            bases.iter().map(|base| paths::join(base, relative)).collect()
        }
    };
    found.into_iter().filter(|path| !paths::is_outside(path)).collect()
}

/// Splits a path into the folder before its first wildcard and a glob for the rest, which is empty if it has none.
pub fn split_glob(path: &str) -> (&str, String) {
    let Some(first) = path.find([UNKNOWN, '*', '{']) else { return (path, String::new()) };
    let folder = paths::parent(&path[..=first]);
    let mut glob = String::new();
    for letter in path[folder.len()..].trim_start_matches('/').chars() {
        match letter {
            UNKNOWN if glob.ends_with('*') => {}
            UNKNOWN => glob.push('*'),
            _ => glob.push(letter),
        }
    }
    (folder, glob)
}
