//! Finds the side effects that a statement has outside its own group while its file loads.

use super::Dialect;
use super::words::{self, FOCUSED, FRAMEWORKS};
use crate::seal::core::{Kind, Node};
use std::collections::HashSet;

/// These redefine methods permanently, even when a test calls them.
pub const PATCHES: &[&str] =
    &["prepend", "class_eval", "module_eval", "class_exec", "module_exec", "define_method", "alias_method"];
const REFLECTION: &[&str] = &[
    "include",
    "extend",
    "instance_eval",
    "instance_exec",
    "define_singleton_method",
    "remove_method",
    "undef_method",
    "const_set",
    "remove_const",
    "send",
    "__send__",
    "public_send",
    "instance_variable_set",
    "class_variable_set",
    "private",
    "attr_accessor",
    "attr_reader",
];
const MUTATORS: &[&str] = &[
    "<<",
    "push",
    "append",
    "unshift",
    "pop",
    "shift",
    "clear",
    "delete",
    "delete_at",
    "delete_if",
    "keep_if",
    "replace",
    "insert",
    "concat",
    "fill",
    "store",
    "update",
];
const RUNNER_STATE: &[&str] = &[
    "configure",
    "configuration",
    "world",
    "reset",
    "clear_examples",
    "runnables",
    "extensions",
    "register_plugin",
    "register_spec_type",
];
const RUNNER_VARIABLES: &[&str] = &[
    "SPEC",
    "SPEC_OPTS",
    "TEST",
    "TESTOPT",
    "TESTOPTS",
    "TEST_OPT",
    "TEST_OPTS",
    "RUBYOPT",
    "RUBYLIB",
    "PATH",
    "CI",
    "MT_NO_PLUGINS",
    "MT_LIB_EXTRAS",
    "FILTER",
    "N",
    "X",
    "A",
];

/// Their `include` adds file names.
const RAKE_LISTS: &[&str] = &["CLEAN", "CLOBBER", "FileList"];

/// What one file defines, which separates changes to its own objects from changes to shared ones.
pub struct Effects<'a> {
    dialect: Dialect,
    is_foreign: &'a dyn Fn(&[&str]) -> bool,
    constants: HashSet<&'a str>,
    /// Its methods that disturb the process when they are called.
    disturbing: HashSet<&'a str>,
}

impl<'a> Effects<'a> {
    /// `is_foreign` says whether a class that the file opens exists without it.
    pub fn of(program: &'a Node, dialect: Dialect, is_foreign: &'a dyn Fn(&[&str]) -> bool) -> Self {
        let mut effects = Self { dialect, is_foreign, constants: HashSet::new(), disturbing: HashSet::new() };
        let mut methods = Vec::new();
        program.visit(&mut |node| {
            match (node.kind, node.children.first()) {
                (Kind::Function, _) if !words::is_example(node, dialect) => methods.push(node),
                (Kind::Class | Kind::Module | Kind::Assign, Some(name))
                    if name.kind == Kind::Constant && !is_foreign(&name.constant_path()) =>
                {
                    effects.constants.insert(&name.text);
                }
                _ => {}
            }
            true
        });
        // A few rounds follow any likely chain of helpers, and keep the work linear.
        for _ in 0..4 {
            let known = effects.disturbing.len();
            for method in &methods {
                if method.body().iter().any(|statement| effects.disturbs(statement)) {
                    effects.disturbing.insert(&method.text);
                }
            }
            if effects.disturbing.len() == known {
                break;
            }
        }
        effects
    }

    /// Whether loading `statement` can change how tests elsewhere run or end.
    pub fn disturbs(&self, statement: &Node) -> bool {
        let mut found = false;
        at_load(statement, self.dialect, &mut |node| found = found || self.disturbs_directly(node));
        found
    }

    /// Whether `node` is a constant or variable that the file shares with the rest of the process.
    pub fn is_shared(&self, node: &Node) -> bool {
        match node.kind {
            Kind::Constant => !self.constants.contains(node.text.as_str()) && !RAKE_LISTS.contains(&node.text.as_str()),
            Kind::Variable => node.text.starts_with('$'),
            _ => node.commands(&["described_class"]),
        }
    }

    /// Whether running `code` redefines methods of a class that other tests use too.
    pub fn patches_for_good(&self, code: &Node) -> bool {
        code.any(&|node| {
            let is_patch = node.calls(PATCHES)
                || (node.calls(&["send", "__send__"])
                    && node.first_literal().is_some_and(|name| PATCHES.contains(&name)));
            is_patch && !makes_its_receiver(node) && (self.is_foreign)(&node.origin().constant_path())
        })
    }

    /// Whether `node` is a constant that this file defines.
    pub fn owns(&self, node: &Node) -> bool {
        node.kind == Kind::Constant && !self.is_shared(node)
    }

    fn disturbs_directly(&self, node: &Node) -> bool {
        let origin = node.origin();
        let is_framework = |node: &Node| node.constant_path().first().is_some_and(|root| FRAMEWORKS.contains(root));
        let sets_runner_variable = |call: &Node| {
            call.is_called_on(&["ENV"])
                && call.first_literal().is_none_or(|name| RUNNER_VARIABLES.contains(&name) || name.starts_with("FORGE"))
        };
        if let Some(target) = changed_by(node) {
            let call = if node.kind == Kind::Assign { &node.children[0] } else { node };
            if target.is(Kind::Constant, "ARGV") || is_framework(target) || sets_runner_variable(call) {
                return true;
            }
        }
        match node.kind {
            Kind::Send => {
                let on_process = node.is_command() || node.is_called_on(&["Kernel"]) || node.is_called_on(&["Process"]);
                let is_focused = node.calls(FOCUSED) || node.tags().any(|tag| tag == "focus");
                (on_process && node.calls(&["exit", "exit!", "exec", "set_trace_func", "eval"]))
                    || (self.dialect == Dialect::RSpec && is_focused && is_group_or_example(node))
                    || origin.is(Kind::Constant, "TracePoint")
                    || origin.is(Kind::Constant, "ObjectSpace")
                    || (is_framework(origin) && node.calls(RUNNER_STATE))
                    || (self.is_shared(origin) && !makes_its_receiver(node) && is_reflection(node))
                    || ((node.is_command() || !self.is_shared(origin)) && self.disturbing.contains(node.text.as_str()))
            }
            Kind::Assign if node.children[0].constant_path().len() > 1 => self.is_shared(&node.children[0].children[0]),
            Kind::Assign if node.children[0].kind == Kind::Constant => self.is_shared(&node.children[0]),
            Kind::Function => self.is_shared(&node.children[0]),
            Kind::Class if node.text == "<<" => self.is_shared(node.children[0].origin()),
            _ => false,
        }
    }
}

fn is_group_or_example(node: &Node) -> bool {
    words::is_group(node) || words::is_example(node, Dialect::RSpec)
}

fn is_reflection(node: &Node) -> bool {
    node.receiver().is_some() && (node.calls(PATCHES) || node.calls(REFLECTION))
}

/// Whether the chain of calls works on an object that it has just made.
pub fn makes_its_receiver(node: &Node) -> bool {
    node.receiver().is_some_and(|receiver| receiver.calls(&["new", "dup", "clone"]) || makes_its_receiver(receiver))
}

/// Visits what is evaluated when `statement` is loaded.
pub fn at_load<'a>(statement: &'a Node, dialect: Dialect, visit: &mut impl FnMut(&'a Node)) {
    visit(statement);
    let evaluated = if words::is_deferred(statement, dialect) { 2 } else { usize::MAX };
    for child in statement.children.iter().take(evaluated) {
        at_load(child, dialect, visit);
    }
}

/// The variable or constant that `node` assigns or changes in place.
pub fn changed_by(node: &Node) -> Option<&Node> {
    match node.kind {
        Kind::Assign => Some(node.children[0].origin()),
        Kind::Send if node.receiver().is_some() && !makes_its_receiver(node) => {
            let changes =
                node.calls(MUTATORS) || is_reflection(node) || (node.text.len() > 1 && node.text.ends_with('!'));
            changes.then(|| node.origin())
        }
        _ => None,
    }
}

/// The variables and constants that loading `statement` assigns or changes, even through a block's parameter.
pub fn changes(statement: &Node, dialect: Dialect) -> Vec<&Node> {
    let mut changed = Vec::new();
    at_load(statement, dialect, &mut |node| {
        match changed_by(node) {
            Some(list) if list.kind == Kind::Tuple => changed.extend(list.places()),
            target => changed.extend(target),
        }
        let changes_an_element = |inner: &Node| {
            changed_by(inner).is_some_and(|target| {
                let is_parameter =
                    |parameter: &Node| parameter.kind == Kind::Name && parameter.binding == target.binding;
                target.kind == Kind::Name && node.block().is_some_and(|block| block.children[1].any(&is_parameter))
            })
        };
        let has_parameters = node.block().is_some_and(|block| !block.signature().is_empty());
        if node.receiver().is_some() && has_parameters && node.body().iter().any(changes_an_element) {
            changed.push(node.origin());
        }
    });
    changed.retain(|target| matches!(target.kind, Kind::Name | Kind::Constant | Kind::Variable));
    changed
}
