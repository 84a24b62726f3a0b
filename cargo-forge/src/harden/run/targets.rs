//! Which projects a change concerns: those that it touches, and those that depend on a package that it touches.

use crate::audit::source::{Lang, language_of};
use crate::audit::{declared_dependencies, package_name};
use crate::copy::{Blobs, Snapshot};
use crate::error::Result;
use crate::locks::Project;
use crate::paths;
use crate::stack::TestWish;
use crate::tree::Tree;
use std::collections::BTreeSet;

struct Package<'a> {
    dir: &'a str,
    name: String,
    dependencies: BTreeSet<String>,
}

/// Those of `projects` that the `changed` paths of `snapshot` concern. `tree` holds that snapshot.
pub fn affected(
    tree: &Tree,
    snapshot: &Snapshot,
    blobs: &Blobs,
    projects: &[Project],
    changed: &[String],
) -> Result<Vec<Project>> {
    let packages = packages(snapshot, blobs)?;
    let languages: Vec<Option<Lang>> = projects.iter().map(|project| language(tree, project)).collect();
    let mut is_affected = vec![false; projects.len()];
    let mut touched: BTreeSet<&str> = BTreeSet::new();
    for path in changed {
        touched.extend(paths::ancestors(paths::parent(path)).find(|dir| packages.iter().any(|it| it.dir == *dir)));
        let around: Vec<usize> =
            (0..projects.len()).filter(|at| paths::below(&projects[*at].dir, path).is_some()).collect();
        // Of a Python and a JavaScript project in one folder, a change of code concerns one.
        let its_language = language_of(path).map(|(language, _)| language);
        let speaks_it = |at: &usize| its_language.is_some() && languages[*at] == its_language;
        let is_spoken = around.iter().any(speaks_it);
        let candidates = || around.iter().copied().filter(|at| !is_spoken || speaks_it(at));
        let depth = candidates().map(|at| projects[at].dir.len()).max();
        candidates().filter(|at| Some(projects[*at].dir.len()) == depth).for_each(|at| is_affected[at] = true);
    }
    for dir in dependents(&packages, touched) {
        let nearest = paths::ancestors(dir).find(|dir| projects.iter().any(|project| project.dir == *dir));
        (0..projects.len()).filter(|at| Some(&*projects[*at].dir) == nearest).for_each(|at| is_affected[at] = true);
    }
    Ok(projects.iter().zip(is_affected).filter(|(_, is_affected)| *is_affected).map(|(it, _)| it.clone()).collect())
}

fn packages<'a>(snapshot: &'a Snapshot, blobs: &Blobs) -> Result<Vec<Package<'a>>> {
    let is_a_manifest = |path: &&String| {
        let name = paths::file_name(path);
        let is_listed =
            ["Cargo.toml", "package.json", "pyproject.toml", "setup.py", "go.mod", "Gemfile"].contains(&name);
        (is_listed || name.ends_with(".gemspec") || name == "requirements.txt") && !path.starts_with(".forge/")
    };
    let package = |path: &'a String| {
        let text = snapshot.text(path, blobs)?;
        Ok(Package {
            dir: paths::parent(path),
            name: package_name(path, &text),
            dependencies: declared_dependencies(path, &text),
        })
    };
    snapshot.0.keys().filter(is_a_manifest).map(package).collect()
}

/// The folders of the packages that depend on one in `touched`, directly or not.
fn dependents<'a>(packages: &[Package<'a>], touched: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(touched));
    while let Some(dir) = pending.pop() {
        for used in packages.iter().filter(|package| package.dir == dir) {
            let users = packages.iter().filter(|user| user.dir != dir && user.dependencies.contains(&used.name));
            pending.extend(users.map(|user| user.dir).filter(|dir| found.insert(*dir)));
        }
    }
    found
}

fn language(tree: &Tree, project: &Project) -> Option<Lang> {
    let wish = TestWish { slug: "name", round: 1, dir: None, subject: None };
    language_of(&project.stack.test_path(tree, &project.dir, &wish).ok()?).map(|(language, _)| language)
}
