//! The tests of one file, with their parts.

use super::data::Data;
use super::mentions::{self, INCLUDED_TESTS, INHERITED_TESTS};
use super::outline::Outline;
use super::reach::Reach;
use super::subjects::Subjects;
use super::unit::{Form, Unit};
use super::world::{Id, World};
use super::{Layout, loads};
use crate::error::Result;
use crate::seal::{FileSeal, Part, PartKind, SealedTest};
use crate::tree::Tree;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

/// The selector of a test that its sealed condition may keep from being defined or selected at all.
const MAY_BE_ABSENT: &str = "conditional";

/// Where a test is written. A shim gives it whatever is defined while one of these lines is on the stack, and reads
/// the fields in this order.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Site {
    pub first: usize,
    pub last: usize,
    /// The line starts a class, and stands for the tests that the class inherits.
    pub inherits: bool,
}

/// The site of everything in `file` that may be a test, by name.
pub fn sites(tree: &Tree, layout: &Layout, file: &str) -> Result<HashMap<String, Site>> {
    let outline = Outline::of(tree, layout, file)?;
    let site =
        |unit: &Unit| (unit.title.clone(), Site { first: unit.lines.0, last: unit.lines.1, inherits: unit.is_scope() });
    Ok(outline.units.iter().filter(|unit| unit.may_be_test()).map(site).collect())
}

pub fn seal_file(tree: &Tree, layout: &Layout, file: &str) -> Result<FileSeal> {
    if !layout.runs(tree, file)? {
        return Ok(FileSeal::default());
    }
    let files = loads::loaded_with(tree, layout, &[file.to_owned()])?;
    let own = files.partition_point(|outline| outline.file.as_str() < file);
    let outline = &files[own];
    if let Some(error) = &outline.error {
        return Err(error.clone());
    }
    let world = World::new(&files);
    let mut by_parent: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
    for (index, unit) in outline.units.iter().enumerate() {
        if unit.form == Form::Example || world.borrowers.contains(&(own, index)) {
            by_parent.entry(unit.parent).or_default().push(index);
        }
    }
    let mut sealer = Sealer { world: &world, layout, data: Data::new(tree, layout), subjects: Subjects::new(&world) };
    let ambient = Reach::ambient(&world);
    let mut tests = Vec::new();
    for siblings in by_parent.values() {
        let around: Vec<Id> = outline.ancestors(siblings[0]).map(|index| (own, index)).collect();
        let group = ambient.extended(around.iter().copied(), &[]);
        for index in siblings {
            tests.push(sealer.test((own, *index), &around, &group)?);
        }
    }
    tests.sort_by_key(|test| test.line);
    let mut shared: Vec<_> = ambient.units.iter().filter_map(|id| part_of(world.unit(*id), &ambient)).collect();
    let autorun = loads::Load::Feature("minitest/autorun".to_owned());
    if files.iter().any(|outline| outline.loads.contains(&autorun)) {
        shared.push(Arc::new(
            Part::fact(PartKind::Setting, &layout.root, "minitest/autorun", "is required").free_to_add(),
        ));
    }
    let reason = "these tests are defined inside an expression; write the group as a statement of its own";
    Ok(FileSeal { tests, shared, unseen: outline.unseen.iter().map(|line| (*line, reason.to_owned())).collect() })
}

/// The part of a unit, which is free to add when only a weak key reached it.
fn part_of(unit: &Unit, reach: &Reach<'_>) -> Option<Arc<Part>> {
    let part = unit.part.as_ref()?;
    let is_named = unit.keys.iter().chain(&unit.global_keys).any(|key| reach.mentions(key));
    let is_free = !(unit.weak_keys.is_empty() || unit.always || unit.disturbs || is_named);
    Some(if is_free { Arc::new(Part::clone(part).free_to_add()) } else { Arc::clone(part) })
}

struct Sealer<'a> {
    world: &'a World<'a>,
    layout: &'a Layout,
    data: Data<'a>,
    subjects: Subjects<'a>,
}

impl Sealer<'_> {
    fn test(&mut self, id: Id, around: &[Id], group: &Reach<'_>) -> Result<SealedTest> {
        let world = self.world;
        let unit = world.unit(id);
        let borrowed: &[&str] = match unit.form {
            Form::Mixin(_) => &[INCLUDED_TESTS],
            Form::Class { .. } => &[INCLUDED_TESTS, INHERITED_TESTS],
            _ => &[],
        };
        let reach = group.extended([id], borrowed);
        let ids: BTreeSet<Id> = reach.units.iter().chain(&group.units).copied().collect();
        let own = unit
            .part
            .iter()
            .map(|part| Arc::new(Part { kind: PartKind::Test, name: unit.title.clone(), ..Part::clone(part) }));
        let mut parts: Vec<_> = own
            .chain(ids.iter().filter(|other| **other != id).filter_map(|id| part_of(world.unit(*id), &reach)))
            .collect();
        let everything: Vec<Id> = reach.layers().flat_map(|layer| &layer.units).copied().collect();
        parts.extend(self.data.read_by(world, &everything)?);

        let applies = |other: &&Id| {
            **other == id
                || around.contains(other)
                || !matches!(world.unit(**other).form, Form::Wrapper | Form::Example)
        };
        let absence = everything
            .iter()
            .filter(applies)
            .find_map(|id| world.unit(*id).condition.clone())
            .or_else(|| self.tag_filter(&reach));
        let skips = everything.iter().any(|id| world.unit(*id).mentions.skips);
        Ok(SealedTest {
            name: unit.title.clone(),
            line: unit.lines.0,
            parts,
            selector: if absence.is_some() { MAY_BE_ABSENT } else { "" }.to_owned(),
            condition: absence.or(skips.then(|| "it may skip itself".to_owned())),
            subjects: self.subjects.of(&ids),
            ..SealedTest::default()
        })
    }

    fn tag_filter(&self, reach: &Reach<'_>) -> Option<String> {
        let applies = |filter: &&String| match filter.strip_prefix('~') {
            Some(excluded) => {
                reach.mentions(&mentions::tag(excluded.trim_start_matches('@').split(':').next().unwrap_or("")))
            }
            None => true,
        };
        self.layout.tag_filters.iter().find(applies).map(|filter| format!("--tag {filter}"))
    }
}
