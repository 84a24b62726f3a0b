//! Classifies a statement: what it defines, and which tests it applies to.

use super::Dialect;
use super::context::{Home, Nesting};
use super::effects::{self, Effects, PATCHES};
use super::harmless::{self, Weight};
use super::mentions::{self, COMPUTED};
use super::unit::{Form, Makes, Unit};
use super::words::{self, DERIVED_TAGS, HOOKS, INLINE_INCLUSIONS, MEMOS, MIXINS, NESTED_INCLUSIONS};
use crate::seal::core::{Kind, Node};

pub fn metadata_condition(node: &Node) -> Option<String> {
    node.tags().find(|tag| ["if", "unless"].contains(tag)).map(|tag| format!("its `{tag}:` metadata"))
}

/// The tables and classes that a test changes for the tests that run after it.
pub fn changed_by_test(test: &Node, effects: &Effects<'_>, file: &str) -> Vec<String> {
    let mut changed = Vec::new();
    test.visit(&mut |node| {
        let outlives = |target: &&Node| match target.kind {
            Kind::Name => !test.span.contains(&target.binding.unwrap_or(0)),
            Kind::Constant if effects.owns(target) => !target.text.contains(char::is_lowercase),
            _ => target.kind == Kind::Constant && node.calls(PATCHES),
        };
        changed.extend(effects::changed_by(node).filter(outlives).map(|target| mentions::variable(target, file)));
        true
    });
    changed
}

/// The unit of a statement that is no test, group or class, without its place and text.
pub fn statement(node: &Node, context: &Nesting, effects: &Effects<'_>, dialect: Dialect, file: &str) -> Unit {
    let mut unit = Unit {
        scope: context.scope,
        disturbs: effects.disturbs(node) || (node.calls(HOOKS) && effects.patches_for_good(node)),
        ..Unit::default()
    };
    let is_config = context.home == Home::Configuration;
    // Every setting changes the block's `config`, which does not make one depend on another.
    let is_config_object =
        |target: &Node| is_config && target.kind == Kind::Name && !node.span.contains(&target.binding.unwrap_or(0));
    let changed = effects::changes(node, dialect);
    let outlives_file =
        |target: &&Node| target.kind == Kind::Constant && target.text != "ENV" && effects.is_shared(target);
    unit.disturbs |= changed.iter().any(outlives_file);
    unit.global_keys = changed
        .iter()
        .filter(|target| !is_config_object(target))
        .map(|target| mentions::variable(target, file))
        .collect();
    unit.configures = is_config || (context.home == Home::ExtensionPoint && node.kind != Kind::Function);
    effects::at_load(node, dialect, &mut |inner| {
        let names = method_names(inner);
        if !names.is_empty() {
            define_method(&mut unit, inner, &names, context, dialect);
        } else if matches!(inner.kind, Kind::Class | Kind::Module) {
            unit.global_keys.extend(inner.children[0].constant_path().last().map(|name| (*name).to_owned()));
        } else if words::is_shared_group(inner) {
            unit.global_keys.extend(inner.arguments().first().map(mentions::shared_group));
        } else if inner.kind == Kind::Jump && node.kind != Kind::Send {
            unit.condition = Some(format!("an early `{}`", inner.text));
        } else if is_config && inner.calls(&["filter_run_excluding", "filter_run_including", "filter_run"]) {
            unit.condition = Some(format!("the filter on {}", inner.tags().collect::<Vec<_>>().join(", ")));
        } else if inner.calls(words::INCLUSION_ALIASES) {
            unit.inclusion_alias = inner.first_literal().map(str::to_owned);
        }
    });
    let is_own = node.is_command() || (is_config && node.origin().kind == Kind::Name);
    if node.kind == Kind::Assign && node.children[0].kind != Kind::Send && !node.children[0].text.starts_with('$') {
        assign(&mut unit, node, context, dialect);
    } else if node.commands(&["factory", "sequence", "trait"]) && is_config {
        unit.keys.extend(node.first_literal().into_iter().flat_map(|name| [name.to_owned(), mentions::tag(name)]));
        unit.configures = false;
    } else if let Some(tags) = filter_tags(node).filter(|_| is_config) {
        unit.keys = tags;
    } else if let Some(names) = mixed_in(node).filter(|_| is_own) {
        unit.always = node.block().is_some();
        unit.form = Form::Mixin(names);
    } else if method_names(node).is_empty() && !is_definition_behind_visibility(node) {
        unit.always = true;
        let in_group = matches!(context.home, Home::Group | Home::TestClass);
        if in_group && node.is_command() && !node.calls(HOOKS) {
            unit.form = Form::Macro(node.text.clone());
        }
    }
    let reaches_every_test = (unit.configures || context.home == Home::ExtensionPoint) && unit.always;
    let patches = context.home == Home::Foreign && node.kind != Kind::Assign;
    unit.disturbs |= (reaches_every_test || patches) && harmless::weight_of(node) == Weight::Matters;
    unit
}

fn is_definition_behind_visibility(node: &Node) -> bool {
    let is_helper = |argument: &Node| {
        argument.kind == Kind::Function || argument.literal().is_some_and(|name| !name.starts_with("test_"))
    };
    node.commands(&["private", "protected", "module_function"]) && node.arguments().iter().all(is_helper)
}

/// The methods that `node` itself defines, where they can be told.
fn method_names(node: &Node) -> Vec<&str> {
    let literals = || node.arguments().iter().filter_map(Node::literal);
    match node.kind {
        Kind::Function => vec![&node.text],
        Kind::Other if node.text == "alias" => node.children.iter().map(|name| name.text.as_str()).take(1).collect(),
        _ if node.commands(&["subject"]) && node.block().is_some() => literals().chain(["subject"]).collect(),
        _ if node.commands(&["attr_reader", "attr_accessor", "attr_writer"]) => literals().collect(),
        _ if node.commands(MEMOS)
            || node.commands(&["define_method", "alias_method"])
            || words::is_matcher_definition(node) =>
        {
            node.first_literal().into_iter().collect()
        }
        _ => Vec::new(),
    }
}

fn define_method(unit: &mut Unit, node: &Node, names: &[&str], context: &Nesting, dialect: Dialect) {
    let is_global_matcher = words::is_matcher_definition(node) && !node.is_command();
    let has_owner = node.kind == Kind::Function && node.children[0].kind != Kind::Absent;
    let is_object = matches!(context.home, Home::Class | Home::Foreign);
    for name in names {
        let keys = if is_global_matcher { &mut unit.global_keys } else { &mut unit.keys };
        keys.push((*name).to_owned());
        if is_object || has_owner || context.is_singleton {
            keys.push(mentions::sent(
                name.strip_suffix('=').filter(|name| name.starts_with(char::is_alphabetic)).unwrap_or(name),
            ));
        }
        let is_callback = !node.commands(MEMOS) && !is_global_matcher && words::is_callback(name, dialect);
        unit.always |= is_callback || name.starts_with("test_") && node.kind != Kind::Function;
        let is_everywhere = is_global_matcher || matches!(context.home, Home::TopLevel | Home::ExtensionPoint);
        unit.disturbs |=
            is_everywhere && (words::is_built_in_matcher(name) || is_callback && context.home == Home::ExtensionPoint);
        if is_global_matcher {
            unit.claim = Some(format!("matcher {name}"));
        } else if !matches!(context.home, Home::Group | Home::Shared) {
            unit.claim = Some(format!("{}{}{name}", context.path.join("::"), if has_owner { "." } else { "#" }));
        }
    }
    unit.weak_keys.push(COMPUTED.to_owned());
    if let Some(class) = context.path.last().filter(|_| is_object || context.home == Home::Module) {
        // A new method of a subclass may override one that the code under test calls.
        if context.inherits { &mut unit.keys } else { &mut unit.weak_keys }.push(mentions::whole(class));
    }
    let (mut has_tests, mut has_set_up) = (false, false);
    for statement in node.body().iter().filter(|_| node.kind == Kind::Function) {
        statement.visit(&mut |inner| {
            let is_test = words::is_group(inner)
                || inner.commands(NESTED_INCLUSIONS)
                || (words::is_example(inner, dialect) && (inner.block().is_some() || inner.kind == Kind::Function));
            has_tests |= is_test;
            has_set_up |= !is_test && (inner.kind == Kind::Function || is_set_up(inner));
            !is_test
        });
    }
    if has_tests {
        unit.makes = if has_set_up { Makes::TestsAndSetUp } else { Makes::OnlyTests };
    }
}

fn is_set_up(node: &Node) -> bool {
    [HOOKS, MEMOS, MIXINS, INLINE_INCLUSIONS, PATCHES, &["metadata", "examples", "undef_method", "remove_method"]]
        .iter()
        .any(|names| node.commands(names))
}

fn assign(unit: &mut Unit, node: &Node, context: &Nesting, dialect: Dialect) {
    if node.children[1].calls(&["new"]) {
        // The methods and mixins in `Name = Class.new { ... }` are its own.
        (unit.always, unit.makes, unit.claim) = (false, Makes::NoTests, None);
        (unit.keys, unit.weak_keys) = (Vec::new(), Vec::new());
    } else {
        effects::at_load(node, dialect, &mut |inner| unit.always |= is_set_up(inner));
    }
    let target = &node.children[0];
    if target.kind == Kind::Constant && target.children.is_empty() && !unit.always {
        unit.global_keys.retain(|key| *key != target.text);
        unit.keys.push(target.text.clone());
        unit.keys.extend(
            context
                .path
                .last()
                .filter(|_| matches!(context.home, Home::Class | Home::Foreign))
                .map(|class| mentions::whole(class)),
        );
        unit.scope = context.class;
        unit.claim = Some(format!("{}::{}", context.path.join("::"), target.text));
    }
}

/// The tags that confine a configured hook, mixin or exclusion to the tests that carry one.
fn filter_tags(node: &Node) -> Option<Vec<String>> {
    let takes_filter =
        [HOOKS, MIXINS, &["include_context", "filter_run_excluding"]].iter().any(|names| node.calls(names));
    let tags: Vec<&str> =
        node.tags().filter(|tag| !["each", "example", "all", "context", "suite"].contains(tag)).collect();
    // A filter such as `slow: nil` or `slow: false` can match a test that has no such tag.
    let matches_absence = |argument: &Node| {
        argument
            .any(&|value| value.is(Kind::Other, "nil") || value.is(Kind::Other, "false") || value.kind == Kind::Lambda)
    };
    let starts_with_name =
        node.calls(&["include_context"]) && node.arguments().first().is_some_and(|name| name.kind == Kind::Symbol);
    let is_confined = takes_filter
        && !tags.is_empty()
        && node.first_literal() != Some("suite")
        && !starts_with_name
        && !tags.iter().any(|tag| DERIVED_TAGS.contains(tag))
        && !node.arguments().iter().any(matches_absence);
    is_confined.then(|| tags.into_iter().map(mentions::tag).collect())
}

fn mixed_in(node: &Node) -> Option<Vec<String>> {
    if node.calls(INLINE_INCLUSIONS) {
        return Some(vec![mentions::shared_group(node.arguments().first()?)]);
    }
    let name = |module: &Node| (module.kind == Kind::Constant).then(|| module.text.clone());
    node.calls(MIXINS).then(|| node.arguments().iter().map(name).collect()).flatten()
}
