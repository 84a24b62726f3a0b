//! Which lock each test of a run belongs to. The shims know a test only by its file and titles.

use super::evidence::ObservedTest;
use super::project::Project;
use super::titles::Selector;
use crate::error::Result;
use crate::seal::javascript::{Runner, Sources, selectors};
use crate::stack::LockedTest;
use crate::tree::Tree;
use std::collections::{HashMap, HashSet};

/// For each of `tests`, the indices of its observed tests.
pub fn owned(
    tree: &Tree,
    project: &Project,
    observed_tests: &[ObservedTest],
    tests: &[LockedTest],
) -> Result<Vec<Vec<usize>>> {
    let mut files: HashMap<&str, FileRun<'_>> = HashMap::new();
    for (index, test) in tests.iter().enumerate() {
        files.entry(&test.file).or_default().locked.push((index, Selector::of(test)));
    }
    // node reports a test under the file that holds its code, which for a generated one is a helper.
    let mut in_helpers = Vec::new();
    for (index, observed) in observed_tests.iter().enumerate() {
        match files.get_mut(observed.file.as_str()) {
            Some(run) => run.add(index, observed),
            None if project.runner == Runner::NodeTest => in_helpers.push(index),
            None => {}
        }
    }
    let mut owned = vec![Vec::new(); tests.len()];
    for (file, run) in files {
        let mut unexplained = Vec::new();
        if run.locked.iter().any(|(_, selector)| selector.nth.is_none()) {
            let written = selectors(Sources { tree, setup: &project.setup_for(tree, file)?.0 }, file)?;
            let written: Vec<Selector> = written.iter().map(|text| Selector::parse(text)).collect();
            unexplained = run.unexplained(observed_tests, &written);
        }
        for (test, selector) in &run.locked {
            let mut own: Vec<usize> = match selector.fixed() {
                Some((titles, nth)) => {
                    let namesakes = run.by_titles.get(&titles).into_iter().flatten().copied();
                    namesakes.filter(|index| observed_tests[*index].nth == nth).collect()
                }
                None => unexplained
                    .iter()
                    .filter(|(index, weight)| {
                        selector.weight() >= *weight && selector.matches(&observed_tests[*index].titles)
                    })
                    .map(|(index, _)| *index)
                    .collect(),
            };
            let is_short = own.len() < tests[*test].cases.max(1) as usize;
            if is_short && selector.nth.is_none_or(|nth| nth == 0) {
                let candidates = run.seen.iter().chain(in_helpers.iter().filter(|_| selector.open)).copied();
                own = candidates.filter(|index| selector.matches_loosely(&observed_tests[*index].titles)).collect();
            }
            owned[*test] = own;
        }
    }
    Ok(owned)
}

/// The locked tests of one file, and the observed tests in it, each by its index.
#[derive(Default)]
struct FileRun<'a> {
    locked: Vec<(usize, Selector)>,
    seen: Vec<usize>,
    by_titles: HashMap<Vec<&'a str>, Vec<usize>>,
}

impl<'a> FileRun<'a> {
    fn add(&mut self, index: usize, observed: &'a ObservedTest) {
        self.seen.push(index);
        self.by_titles.entry(observed.titles.iter().map(String::as_str).collect()).or_default().push(index);
    }

    /// The observed tests that match no fixed title of the file, each with the weight that a pattern needs
    /// to own it. Where titles came up more than once, the runs cannot be told apart, so any pattern answers for all.
    fn unexplained(&self, observed_tests: &[ObservedTest], written: &[Selector]) -> Vec<(usize, usize)> {
        let fixed: HashSet<(Vec<&str>, usize)> = written.iter().filter_map(Selector::fixed).collect();
        let patterns: Vec<&Selector> = written.iter().filter(|selector| selector.nth.is_none()).collect();
        let mut unexplained = Vec::new();
        for (titles, indices) in &self.by_titles {
            let last = indices.iter().map(|index| observed_tests[*index].nth).max().unwrap_or(0);
            if fixed.contains(&(titles.clone(), last)) {
                continue;
            }
            let matching = patterns.iter().filter(|pattern| pattern.matches(&observed_tests[indices[0]].titles));
            let weight = matching.map(|pattern| pattern.weight()).max().filter(|_| last == 0).unwrap_or(0);
            unexplained.extend(indices.iter().map(|index| (*index, weight)));
        }
        unexplained.sort_unstable();
        unexplained
    }
}
