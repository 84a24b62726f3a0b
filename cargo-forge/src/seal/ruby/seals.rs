//! Builds the list of parts for each test of a file.

use super::mentions::{self, INCLUDED_TESTS, INHERITED_TESTS};
use super::outline::Outline;
use super::subjects::Subjects;
use super::unit::{Form, Unit};
use super::world::{Id, Step, Vertex, World};
use super::{Layout, loads};
use crate::error::Result;
use crate::seal::core::data::Data;
use crate::seal::core::{self, Graph};
use crate::seal::{FileSeal, Part, PartKind, SealedTest};
use crate::tree::Tree;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

type Reach<'a> = core::Reach<'a, Vertex>;

/// The selector of a test that its sealed condition may keep from being defined or selected at all.
const MAY_BE_ABSENT: &str = "conditional";

/// Where a test is written. The shim assigns to it any test that is defined while one of these lines is on the call
/// stack.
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
    let world = World::new(&files);
    let mut by_parent: BTreeMap<Option<usize>, Vec<usize>> = BTreeMap::new();
    for (index, unit) in outline.units.iter().enumerate() {
        if unit.form == Form::Example || world.borrowers.contains(&(own, index)) {
            by_parent.entry(unit.parent).or_default().push(index);
        }
    }
    let mut sealer = Sealer {
        world: &world,
        layout,
        graph: Graph::default(),
        data: Data::new(tree, &layout.project, file),
        subjects: Subjects::new(&world),
    };
    let ambient = sealer.walk(None, world.opening(None))?;
    let mut tests = Vec::new();
    for siblings in by_parent.values() {
        let around: Vec<Id> = outline.ancestors(siblings[0]).map(|index| (own, index)).collect();
        let group = sealer.walk(Some(&ambient), Step::to(around.iter().map(|id| (*id, false))))?;
        for index in siblings {
            tests.push(sealer.test((own, *index), &around, &group)?);
        }
    }
    tests.sort_by_key(|test| test.line);
    let mut shared = ambient.parts();
    let autorun = loads::Load::Feature("minitest/autorun".to_owned());
    if files.iter().any(|outline| outline.loads.contains(&autorun)) {
        shared.push(Arc::new(
            Part::fact(PartKind::Setting, &layout.root, "minitest/autorun", "is required").free_to_add(),
        ));
    }
    let reason = "they are defined inside an expression, and not by a statement of their own";
    Ok(FileSeal { tests, shared, unseen: outline.unseen.iter().map(|line| (*line, reason)).collect() })
}

struct Sealer<'a> {
    world: &'a World<'a>,
    layout: &'a Layout,
    graph: Graph<Vertex>,
    data: Data<'a>,
    subjects: Subjects<'a>,
}

impl Sealer<'_> {
    fn walk<'r>(&mut self, outer: Option<&'r Reach<'r>>, start: Step) -> Result<Reach<'r>> {
        self.graph.walk(outer, start, |vertex| Ok(self.world.step(*vertex)))
    }

    fn test(&mut self, id: Id, around: &[Id], group: &Reach<'_>) -> Result<SealedTest> {
        let world = self.world;
        let unit = world.unit(id);
        let borrowed: &[&str] = match unit.form {
            Form::Mixin(_) => &[INCLUDED_TESTS],
            Form::Class { .. } => &[INCLUDED_TESTS, INHERITED_TESTS],
            _ => &[],
        };
        let start = Step { mentions: borrowed.iter().map(|name| (*name).into()).collect(), ..Step::to([(id, false)]) };
        // The tests that a class has of its own have their own locks.
        let is_own_test = |other: Id| {
            world.unit(other).form == Form::Example && world.unit(other).scope.map(|it| (other.0, it)) == Some(id)
        };
        let reach = match unit.is_scope() {
            true => Graph::default()
                .walk(Some(group), start, |it| Ok(if is_own_test(it.0) { Step::default() } else { world.step(*it) }))?,
            false => self.walk(Some(group), start)?,
        };
        let units = |layer: &Reach<'_>| {
            BTreeSet::from_iter(layer.vertices().map(|((id, _), _)| *id).filter(|id| !is_own_test(*id)))
        };
        let ids: BTreeSet<Id> = reach.layers().take(2).flat_map(units).collect();
        let everything: Vec<Id> = reach.layers().flat_map(units).collect();
        let (data, doubts) = self.data.read_by(&reach, &[], None)?;
        let mut parts = reach.parts();
        if let Some(own) = &unit.part {
            parts.retain(|part| !Arc::ptr_eq(part, own));
            parts.push(Arc::new(Part { kind: PartKind::Test, name: unit.title.clone(), ..Part::clone(own) }));
        }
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
        Ok(SealedTest {
            name: unit.title.clone(),
            line: unit.lines.0,
            parts,
            data,
            selector: if absence.is_some() { MAY_BE_ABSENT } else { "" }.to_owned(),
            condition: absence.or(reach.skips().map(str::to_owned)),
            doubts,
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
