//! `go.mod` and `go.work`: which folders a module runs, and where each import path leads.

use super::literal;
use crate::error::{Error, Result};
use crate::paths;
use crate::tree::Tree;
use std::collections::BTreeMap;
use std::sync::Arc;

/// One line of a `go.mod` or `go.work`, with the verb of its block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Directive {
    pub verb: String,
    pub arguments: Vec<String>,
}

/// Where a module comes from, in place of its registry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// A repository path, which may lead outside.
    Folder(String),
    Module(String),
}

/// A Go module, with the workspace and the `replace` directives that apply to it.
#[derive(Debug, Default)]
pub struct Module {
    pub dir: String,
    /// Its import path.
    pub path: String,
    pub directives: Vec<Directive>,
    /// The `go.work` that lists it, and its content.
    pub workspace: Option<(String, Vec<Directive>)>,
    /// For each module, its origins and the files that name them. A workspace's come last, and win.
    pub redirects: BTreeMap<String, Vec<(Origin, String)>>,
    vendor: Option<String>,
}

/// Where an imported package is found.
#[derive(Debug, Clone, Default)]
pub struct Location {
    /// Its folder in the repository.
    pub dir: Option<String>,
    /// The copy that is built instead.
    pub vendored: Option<String>,
    /// The module or outside folder that replaces it.
    pub substitute: Option<String>,
}

impl Module {
    pub fn load(tree: &Tree, dir: &str) -> Result<Arc<Self>> {
        tree.memo(dir, |tree| {
            let manifest = paths::join(dir, "go.mod");
            let directives = read(tree, &manifest)?;
            let path = first_argument(&directives, "module").map(str::to_owned).ok_or_else(|| {
                Error::new(format!("{manifest} names no module"))
                    .remedy("restore its `module` line, or run `go mod init`")
            })?;
            let mut module = Self { dir: dir.to_owned(), path, ..Self::default() };
            module.redirect(tree, &manifest, &directives)?;
            module.directives = directives;
            if let Some(file) = paths::ancestors(dir).map(|dir| paths::join(dir, "go.work")).find(|f| tree.is_file(f)) {
                let directives = read(tree, &file)?;
                if uses(&file, &directives, dir) {
                    module.redirect(tree, &file, &directives)?;
                    module.workspace = Some((file, directives));
                }
            }
            let vendor = paths::join(module.workspace.as_ref().map_or(dir, |(file, _)| paths::parent(file)), "vendor");
            module.vendor = tree.is_dir(&vendor).then_some(vendor);
            Ok(module)
        })
    }

    fn redirect(&mut self, tree: &Tree, file: &str, directives: &[Directive]) -> Result<()> {
        let folder = |target: &str| match target.starts_with('.') || !std::path::Path::new(target).has_root() {
            true => paths::join(paths::parent(file), &target.replace('\\', "/")),
            false => format!("../{target}"),
        };
        for arguments in arguments_of(directives, "replace") {
            let mut sides = arguments.split(|word| word == "=>");
            let (Some([module, ..]), Some(target)) = (sides.next(), sides.next()) else { continue };
            let origin = match target {
                [dir] => Origin::Folder(folder(dir)),
                [other, _version] if other != module => Origin::Module(other.clone()),
                _ => continue,
            };
            self.redirects.entry(module.clone()).or_default().push((origin, file.to_owned()));
        }
        for used in arguments_of(directives, "use").filter_map(<[String]>::first) {
            let dir = folder(used);
            let manifest = paths::join(&dir, "go.mod");
            if dir == self.dir {
                continue;
            }
            let theirs = read(tree, &manifest)?;
            // The replacements of every module in a workspace apply to all of them.
            let replacements: Vec<Directive> = theirs.iter().filter(|line| line.verb == "replace").cloned().collect();
            self.redirect(tree, &manifest, &replacements)?;
            if let Some(module) = first_argument(&theirs, "module") {
                self.redirects.entry(module.to_owned()).or_default().push((Origin::Folder(dir), file.to_owned()));
            }
        }
        Ok(())
    }

    /// Whether its `go` line is at least 1.`minor`.
    pub fn speaks(&self, minor: u32) -> bool {
        let version = first_argument(&self.directives, "go").unwrap_or("1.16");
        let digits = version.split(|c: char| !c.is_ascii_digit()).nth(1);
        digits.and_then(|digits| digits.parse::<u32>().ok()).is_some_and(|own| own >= minor)
    }

    /// The import path of the package in `dir`.
    pub fn import_path(&self, dir: &str) -> String {
        match paths::below(&self.dir, dir).unwrap_or(dir) {
            "" => self.path.clone(),
            rest => format!("{}/{rest}", self.path),
        }
    }

    /// Whether `go test ./...` reaches the package in `dir`.
    pub fn runs(&self, tree: &Tree, dir: &str) -> bool {
        let Some(rest) = paths::below(&self.dir, dir) else { return false };
        let ignores = |pattern: &String| match pattern.strip_prefix("./") {
            Some(anchored) => paths::below(anchored.trim_end_matches('/'), rest).is_some(),
            None => format!("/{rest}/").contains(&format!("/{}/", pattern.trim_matches('/'))),
        };
        !is_passed_over(rest)
            && !arguments_of(&self.directives, "ignore").flatten().any(ignores)
            && !paths::ancestors(dir)
                .take_while(|dir| *dir != self.dir)
                .any(|dir| tree.is_file(&format!("{dir}/go.mod")))
    }

    pub fn locate(&self, tree: &Tree, import: &str) -> Location {
        let own = Origin::Folder(self.dir.clone());
        let providers = paths::ancestors(import).filter(|module| !module.is_empty());
        let is_required = |module: &str| arguments_of(&self.directives, "require").any(|a| a[0] == module);
        let mut location = Location::default();
        for module in providers {
            let redirected = self.redirects.get(module).and_then(|origins| origins.last()).map(|(origin, _)| origin);
            match if module == self.path { Some(&own) } else { redirected } {
                Some(Origin::Folder(dir)) if !paths::is_outside(dir) => {
                    location.dir = Some(paths::join(dir, &import[module.len()..]));
                }
                Some(Origin::Folder(other) | Origin::Module(other)) => location.substitute = Some(other.clone()),
                None if is_required(module) => {}
                None => continue,
            }
            if module != self.path {
                let copy = self.vendor.as_ref().map(|vendor| paths::join(vendor, import));
                location.vendored = copy.filter(|copy| tree.is_dir(copy));
            }
            return location;
        }
        location
    }
}

/// Whether a relative path holds a file or folder that the go command does not look at.
pub fn is_passed_over(path: &str) -> bool {
    path.split('/').any(|step| step.starts_with(['.', '_']) || step == "testdata")
        || format!("/{path}").contains("/vendor/")
}

pub fn arguments_of<'a>(directives: &'a [Directive], verb: &'a str) -> impl Iterator<Item = &'a [String]> {
    directives.iter().filter(move |directive| directive.verb == verb).map(|directive| &directive.arguments[..])
}

fn uses(workspace: &str, directives: &[Directive], dir: &str) -> bool {
    arguments_of(directives, "use")
        .any(|used| paths::join(paths::parent(workspace), &used[0].replace('\\', "/")) == dir)
}

fn first_argument<'a>(directives: &'a [Directive], verb: &'a str) -> Option<&'a str> {
    Some(arguments_of(directives, verb).next()?.first()?)
}

fn read(tree: &Tree, file: &str) -> Result<Vec<Directive>> {
    parse(file, &tree.text(file)?.unwrap_or_default())
}

/// The words of a line, up to its comment.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), line.trim_start());
    while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
        let end = match first {
            '(' | ')' => Some(1),
            '"' | '`' => rest[1..].find(first).map(|closing| closing + 2),
            _ => rest.find(|c: char| c.is_whitespace() || "()".contains(c)).into_iter().chain(rest.find("//")).min(),
        };
        let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

/// Every directive has at least one argument.
fn parse(file: &str, text: &str) -> Result<Vec<Directive>> {
    let mut directives = Vec::new();
    let mut block: Option<(&str, usize)> = None;
    for (index, line) in text.lines().enumerate() {
        let words = words(line);
        let (verb, arguments) = match (block, &words[..]) {
            (_, []) | (None, [_, "(", ")"]) => continue,
            (None, [verb, "("]) => {
                block = Some((verb, index + 1));
                continue;
            }
            (Some(_), [")"]) => {
                block = None;
                continue;
            }
            (Some((verb, _)), arguments) => (verb, arguments),
            (None, [verb]) => return Err(Error::syntax(file, index + 1, format!("`{verb}` has no value"))),
            (None, [verb, arguments @ ..]) => (*verb, arguments),
        };
        let unquoted = |word: &&str| match word.starts_with(['"', '`']) {
            true => String::from_utf8_lossy(&literal::unquote(word)).into_owned(),
            false => (*word).to_owned(),
        };
        directives.push(Directive { verb: verb.to_owned(), arguments: arguments.iter().map(unquoted).collect() });
    }
    match block {
        Some((verb, line)) => Err(Error::syntax(file, line, format!("the `{verb}` block is not closed"))),
        None => Ok(directives),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_quotes_and_comments_make_no_difference() {
        let plain = parse("go.mod", "module a/b\nreplace c/d => ./e\n").unwrap();
        let dressed = "// x\nmodule \"a/b\" // y\nrequire ()\nreplace(\n\t`c/d`   => ./e // z\n\n)";
        assert_eq!(parse("go.mod", dressed).unwrap(), plain);
        assert_eq!(plain[1].arguments, ["c/d", "=>", "./e"]);
    }

    #[test]
    fn an_open_block_is_an_error_with_its_line() {
        assert_eq!(parse("go.mod", "module a\nrequire (\n").unwrap_err().place, Some(("go.mod".to_owned(), 2)));
    }
}
