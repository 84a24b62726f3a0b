//! What `lock` could not lock or could not tell: one warning for each cause, however many places it has.

use super::Selection;
use super::acquire::Chosen;
use super::projects::Survey;
use crate::paths;
use crate::report::{Finding, Place, count};
use crate::seal::Doubt;
use crate::tree::Tree;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashSet};

const MOST_SHOWN: usize = 5;

/// The file and line of each place that makes tests which cannot be locked, by cause.
#[derive(Default)]
pub struct Unseen(BTreeMap<&'static str, Vec<(String, usize)>>);

impl Unseen {
    pub fn add(&mut self, file: &str, places: &[(usize, &'static str)]) {
        places.iter().for_each(|(line, cause)| self.0.entry(cause).or_default().push((file.to_owned(), *line)));
    }

    pub fn add_doctests(&mut self, tree: &Tree, survey: &Survey, selection: &Selection) {
        let of_file = |file: &String| {
            let projects = survey.projects.iter().filter(|project| paths::below(&project.dir, file).is_some());
            let lines =
                projects.map(|project| project.stack.doctests(tree, &project.dir, file)).find(|it| !it.is_empty());
            lines.unwrap_or_default().into_iter().map(|line| (file.clone(), line)).collect::<Vec<_>>()
        };
        let places: Vec<_> =
            survey.files.par_iter().filter(|file| selection.covers_file(file)).flat_map(of_file).collect();
        self.0.extend((!places.is_empty()).then_some(("they are doctests", places)));
    }

    pub fn warnings(self, tree: &Tree) -> impl Iterator<Item = Finding> {
        self.0.into_iter().map(|(cause, places)| {
            let title = format!("tests in {} cannot be locked: {cause}", count(places.len(), "place"));
            let (file, line) = &places[0];
            Finding::warning("lock/unseen", title)
                .at(Place::on_line(file, &tree.glance(file).unwrap_or_default(), *line))
                .evidence(some_of(places[1..].iter().map(|(file, line)| format!("{file}:{line}")).collect()))
                .remedy("write them out as ordinary tests to lock them")
        })
    }
}

/// What the source did not settle about the data of the tests in `locked`.
pub fn doubts(chosen: &[Chosen], locked: &[String]) -> Vec<Finding> {
    let locked: HashSet<&String> = locked.iter().collect();
    let (mut sealed, mut unsealed, mut tests) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (file, test) in chosen.iter().flat_map(|file| file.tests().map(move |test| (&file.sealed, test))) {
        for doubt in test.doubts.iter().filter(|_| locked.contains(&file.id(test))) {
            match doubt {
                Doubt::Sealed(path) => sealed.insert(path.clone()),
                Doubt::Unsealed(path) => unsealed.insert(path.clone()),
                Doubt::UnknownPath => tests.insert(file.id(test)),
            };
        }
    }
    let kinds = [
        (
            sealed,
            "file",
            "outside the test folders that tests name: sealed as data",
            "if it is part of the program",
            "implementation",
        ),
        (
            unsealed,
            "file",
            "that tests name: taken for part of the program, and not sealed",
            "if it holds expected values",
            "test-side",
        ),
        (
            tests,
            "test",
            "with a path that cannot be worked out: no data is sealed",
            "if a file holds expected values",
            "data",
        ),
    ];
    let warning = |(items, noun, what, case, key): (BTreeSet<String>, &str, &str, &str, &str)| {
        let remedy = format!("{case}, list it under `{key}` in the [seal] table of .forge/config.toml");
        let finding = Finding::warning("lock/unsure", format!("{} {what}", count(items.len(), noun))).remedy(remedy);
        (!items.is_empty()).then(|| finding.evidence(some_of(items.into_iter().collect())))
    };
    kinds.into_iter().filter_map(warning).collect()
}

fn some_of(mut lines: Vec<String>) -> String {
    let more = lines.split_off(MOST_SHOWN.min(lines.len())).len();
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines.join("\n")
}
