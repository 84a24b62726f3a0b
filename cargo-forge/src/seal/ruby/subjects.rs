//! Finds a test's subjects: the constants and methods of the implementation that it exercises.

use super::unit::Form;
use super::words::{self, CORE_CLASSES, FRAMEWORKS, HOOKS, LOADS, MEMOS, MIXINS};
use super::world::{Id, World};
use std::collections::{BTreeSet, HashMap};

/// Methods of Ruby and the runners that say nothing about what a test exercises.
const PLUMBING: &str = "to not_to to_not new each describe context it its specify example test configure freeze should \
    should_not is_expected described_class double spy instance_double class_double object_double instance_spy class_spy \
    allow receive receive_messages stub_const hide_const anything any_args no_args aggregate_failures skip pending pass \
    flunk fail raise throw catch puts print warn p pp format sprintf rand sleep loop lambda proc binding super _ value \
    define_method send private capture_io block_given? __dir__ __method__ Test Spec Mock";
const PLUMBING_PREFIXES: &[&str] = &[
    "assert", "refute", "be_", "have_", "a_", "an_", "it_", "include_", "shared_", "allow_", "expect_", "yield_",
    "attr_",
];

/// Finds subjects among files that are loaded together, and caches the answer for each name.
pub struct Subjects<'a> {
    world: &'a World<'a>,
    is_unexplained: HashMap<&'a str, bool>,
}

impl<'a> Subjects<'a> {
    pub fn new(world: &'a World<'a>) -> Self {
        Self { world, is_unexplained: HashMap::new() }
    }

    /// The constants and functions that `units` use and no test code defines, and the methods called alongside them.
    pub fn of(&mut self, units: &BTreeSet<Id>) -> Vec<String> {
        let world = self.world;
        let units = || units.iter().map(|id| world.unit(*id));
        let uses_described =
            units().any(|unit| ["described_class", "subject"].iter().any(|name| unit.mentions.names.contains(*name)));
        // Naming a class in `describe` does not yet call it.
        let using = units().filter(|unit| uses_described || unit.form != Form::Group);
        let mut names: BTreeSet<&str> = using.flat_map(|unit| &unit.mentions.names).map(String::as_str).collect();
        let mocked: BTreeSet<&str> = units().flat_map(|unit| &unit.mentions.mocked).map(String::as_str).collect();
        names.retain(|name| {
            !mocked.contains(name.trim_start_matches('.'))
                && *self
                    .is_unexplained
                    .entry(name)
                    .or_insert_with(|| may_be_implementation(name) && !world.defines(name))
        });
        if names.iter().all(|name| name.starts_with('.')) {
            return Vec::new();
        }
        let bare: BTreeSet<&str> = names.into_iter().map(|name| name.trim_start_matches('.')).collect();
        bare.into_iter().map(str::to_owned).collect()
    }
}

fn may_be_implementation(mention: &str) -> bool {
    let name = mention.trim_start_matches('.');
    let is_on_self = name == mention;
    let is_known = [CORE_CLASSES, FRAMEWORKS, HOOKS, LOADS, MEMOS, MIXINS].iter().any(|known| known.contains(&name))
        || PLUMBING.split(' ').any(|word| word == name)
        || name.starts_with("must_")
        || name.starts_with("wont_")
        || (is_on_self
            && (words::is_built_in_matcher(name) || PLUMBING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))));
    name.starts_with(char::is_alphabetic) && !name.contains(' ') && !is_known
}
