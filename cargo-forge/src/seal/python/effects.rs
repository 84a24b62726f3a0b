//! Finds the statements that have side effects when their file is imported.
//!
//! Such a statement is sealed for every test that loads the file. A definition is sealed only for the tests that use
//! it.

use super::imports::Imports;
use super::module::{MUTATORS, Module, Place, changed_objects};
use super::uses::bindings;
use crate::error::Result;
use crate::seal::among;
use crate::seal::core::{Kind, Node, last_name, split_root};
use crate::tree::Tree;
use std::collections::HashSet;
use std::sync::Arc;

/// Functions and methods with side effects.
const ACTIONS: &str = "skip importorskip xfail exit _exit quit abort kill setattr delattr setitem delitem exec eval \
    globals vars locals __import__ import_module reload start __enter__ enter_context fixture chdir putenv system \
    settrace setprofile write_text write_bytes unlink rename rmtree copyfile copytree touch truncate dump execv \
    load_profile simplefilter filterwarnings setenv heappop heappush heapify heapreplace shuffle insort iadd imul \
    methodcaller";

/// Functions that can do anything to other code, however they come to be called.
pub const REWRITERS: &str = "setattr delattr exec eval __import__ _exit";

/// Functions that call their first argument, and those that call their `key`.
const APPLIERS: &str = "map filter filterfalse reduce starmap takewhile dropwhile";
const SORTERS: &str = "sorted sort min max groupby";

/// Calls that are statements of their own and still change no result.
const HARMLESS_CALLS: &str = "print logging.basicConfig pytest.register_assert_rewrite faulthandler.enable";

const CONSTRUCTORS: &str = "__init__ __new__";

const HARMLESS_DUNDERS: &str = "__all__ __author__ __version__ __license__ __copyright__ __doc__ __tracebackhide__ \
    __unittest __slots__";

pub fn has_effect(tree: &Tree, imports: &Imports, place: &Place) -> Result<bool> {
    let (node, in_class) = (place.node(), !place.statement.owner.is_empty());
    let mut is_special = false;
    bindings(node, &mut |name, _| {
        let is_dunder = name.starts_with("__") && name.ends_with("__") && !among(HARMLESS_DUNDERS, name);
        is_special |= (is_dunder && !in_class) || name.contains(is_lookalike);
    });
    // A fixture that is defined inside another statement is not indexed by name.
    let hides_a_fixture = !node.is_definition()
        && node.walk().any(|inner| {
            inner.keyword("autouse").is_some() || (inner.callee_name() == "fixture" && inner.keyword("name").is_some())
        });
    let frame = Frame { module: &place.module, function: None, is_decorator: false, in_class };
    Ok((is_special && node.kind != Kind::Import)
        || hides_a_fixture
        || Search { tree, imports, entered: HashSet::new() }.acts(&frame, place.node())?)
}

/// Python normalises these letters to ASCII ones, so a name with one may be the same as another name.
fn is_lookalike(letter: char) -> bool {
    matches!(letter, 'ª' | 'º' | 'ſ' | '\u{2b0}'..='\u{2e4}' | '\u{1d2c}'..='\u{1dbf}' | '\u{2071}'..='\u{217f}'
        | '\u{fb00}'..='\u{fb06}' | '\u{ff10}'..='\u{ff5a}' | '\u{1d400}'..='\u{1d7ff}')
}

/// Whether a module of the implementation, which test code imports and never uses, is there to affect the tests.
pub fn is_test_code_in_disguise(tree: &Tree, file: &str) -> bool {
    let Ok(module) = Module::load(tree, file) else { return false };
    let mut decorators = module.scope.statements.iter().flat_map(|statement| statement.node.decorators());
    decorators.any(|it| it.keyword("autouse").is_some())
        || !file.ends_with("__init__.py") && !patches(&module).is_empty()
}

/// The statements of `module` that replace something in another one, beyond the environment and the search path.
pub fn patches(module: &Arc<Module>) -> Vec<Place> {
    let is_imported = |object: &&Node| {
        let dotted = object.dotted().unwrap_or_default();
        !among("os.environ sys.path", &dotted)
            && module.scope.named(split_root(&dotted).0).iter().any(|statement| statement.node.kind == Kind::Import)
    };
    let patches =
        |node: &Node| among("setattr patch", node.callee_name()) || changed_objects(node).iter().any(is_imported);
    let statements =
        module.scope.statements.iter().filter(|it| !it.node.is_definition() && it.node.walk().any(patches));
    statements.map(|statement| Place::new(module, statement)).collect()
}

/// The module and function that the code being examined is in.
struct Frame<'a> {
    module: &'a Arc<Module>,
    /// The helper that import-time code calls; `None` at the top level.
    function: Option<&'a Node>,
    is_decorator: bool,
    in_class: bool,
}

impl Frame<'_> {
    /// Whether `object` was made here, so that changing it touches nothing else.
    fn owns(&self, object: &Node) -> bool {
        let Some(function) = self.function else { return object.kind == Kind::Name && self.owns_global(&object.text) };
        let Some(root) = object.walk().find(|node| !matches!(node.kind, Kind::Member | Kind::Index)) else {
            return false;
        };
        root.callee_name() == "super" || (root.kind == Kind::Name && self.owns_local(function, &root.text))
    }

    fn owns_global(&self, name: &str) -> bool {
        let statements = self.module.scope.named(name);
        if self.in_class {
            return statements.is_empty();
        }
        let is_assigned_first = statements.first().is_some_and(|first| first.node.kind == Kind::Assign);
        let mut values = statements.iter().filter_map(|statement| statement.node.assigned_value()).peekable();
        is_assigned_first && values.peek().is_some() && values.all(is_new_container)
    }

    fn owns_local(&self, function: &Node, name: &str) -> bool {
        let is_decorated = self.is_decorator && function.signature().iter().any(|parameter| parameter.text == name);
        let is_defined = function.body().iter().any(|node| node.is_definition() && node.text == name);
        let assigns =
            |node: &&Node| node.children.first().is_some_and(|to| to.places().iter().any(|to| to.text == name));
        let mut values = function.walk().filter(assigns).filter_map(Node::assigned_value).peekable();
        let is_made =
            values.peek().is_some() && values.all(|value| value.kind == Kind::Call || is_new_container(value));
        among("self cls", name) || is_decorated || is_defined || is_made
    }
}

fn is_new_container(value: &Node) -> bool {
    use Kind::{Binary, Bytes, Comprehension, List, Map, Number, Set, Template, Text, Token, Tuple};
    matches!(value.kind, List | Map | Set | Tuple | Comprehension | Text | Bytes | Template | Token | Number)
        || (value.kind == Binary && !among("and or", &value.text))
        || (value.kind == Kind::Call
            && among("list dict set sorted defaultdict OrderedDict Counter", value.callee_name()))
}

struct Search<'a> {
    tree: &'a Tree,
    imports: &'a Imports,
    entered: HashSet<String>,
}

impl Search<'_> {
    fn acts(&mut self, frame: &Frame<'_>, node: &Node) -> Result<bool> {
        if changed_objects(node).iter().any(|object| !frame.owns(object)) {
            return Ok(true);
        }
        let at_top = frame.function.is_none();
        let acts = match node.kind {
            // Only its defaults are evaluated now.
            Kind::Lambda => return self.any_acts(frame, node.signature()),
            Kind::Function | Kind::Class => return self.definition_acts(frame, node),
            Kind::Call => self.call_acts(frame, node)?,
            // `list.clear`, handed to something that will call it.
            Kind::Member => {
                among(MUTATORS, &node.text) && node.children.iter().any(|of| among("list dict set", &of.text))
            }
            Kind::Update => {
                node.children.first().is_some_and(|name| name.kind == Kind::Name && at_top && !frame.owns(name))
            }
            Kind::Statement if at_top => node.children.iter().any(|call| {
                let name = frame.module.qualified(call.callee()).unwrap_or_default();
                call.kind == Kind::Call && changed_objects(call).is_empty() && !among(HARMLESS_CALLS, &name)
            }),
            Kind::Jump if node.text == "raise" => at_top || node.walk().any(|name| name.text.contains("Skip")),
            Kind::Other => among("global encoding", &node.text) || (at_top && node.text == "match"),
            _ => false,
        };
        Ok(acts || self.any_acts(frame, &node.children)?)
    }

    fn any_acts<'n>(&mut self, frame: &Frame<'_>, nodes: impl IntoIterator<Item = &'n Node>) -> Result<bool> {
        for node in nodes {
            if self.acts(frame, node)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn definition_acts(&mut self, frame: &Frame<'_>, node: &Node) -> Result<bool> {
        for decorator in node.decorators() {
            let callee = decorator.callee();
            let acts = match frame.module.qualified(callee) {
                Some(name) => name == "atexit.register" || self.code_acts(frame, callee, CONSTRUCTORS, true)?,
                None => self.runs(frame, callee)?,
            };
            if acts || prepares_a_rewrite(decorator) || self.any_acts(frame, decorator.arguments())? {
                return Ok(true);
            }
        }
        for base in node.signature().iter().filter(|_| node.kind == Kind::Class) {
            let (class, methods) = match base.children.first().filter(|_| base.kind == Kind::Keyword) {
                Some(metaclass) => (metaclass, CONSTRUCTORS),
                None => (base, "__init_subclass__"),
            };
            if self.code_acts(frame, class, methods, true)? {
                return Ok(true);
            }
        }
        // All but the decorators, and a function's body.
        let runs_now = |(at, _): &(usize, &Node)| *at != 0 && (*at != 2 || node.kind == Kind::Class);
        self.any_acts(frame, node.children.iter().enumerate().filter(runs_now).map(|(_, child)| child))
    }

    fn call_acts(&mut self, frame: &Frame<'_>, call: &Node) -> Result<bool> {
        let is_mark = |callee: &Node| {
            let name = frame.module.qualified(callee).unwrap_or_default();
            name.split('.').any(|step| step == "mark")
                || name.starts_with("unittest.skip")
                || name == "unittest.expectedFailure"
        };
        // A mark that is called on a function or a class sticks to it.
        if is_mark(call.callee().callee()) {
            let is_code = |argument: &Node| {
                let dotted = argument.dotted().unwrap_or_default();
                frame.module.scope.named(split_root(&dotted).0).iter().any(|statement| statement.node.is_definition())
            };
            return Ok(matches!(call.arguments(), [only] if is_code(only)));
        }
        let qualified = frame.module.qualified(call.callee()).unwrap_or_default();
        let name = if qualified.is_empty() { call.callee_name() } else { last_name(&qualified) };
        Ok(is_action(call, name, &qualified)
            || prepares_a_rewrite(call)
            || self.runs(frame, call.callee())?
            || self.code_acts(frame, call.callee(), CONSTRUCTORS, false)?
            || self.callback_acts(frame, call, name)?)
    }

    /// For the function that `map`, `sorted` or their like is given to call.
    fn callback_acts(&mut self, frame: &Frame<'_>, call: &Node, name: &str) -> Result<bool> {
        let applied = call.arguments().first().filter(|_| among(APPLIERS, name));
        let Some(callback) = applied.or(call.keyword("key").filter(|_| among(SORTERS, name))) else { return Ok(false) };
        match frame.module.qualified(callback) {
            // It is named like the method that changes a set.
            Some(name) if name == "operator.add" => Ok(false),
            Some(_) => self.acts(frame, &call_of(callback)),
            None => self.runs(frame, callback),
        }
    }

    /// For an expression that is called at once.
    fn runs(&mut self, frame: &Frame<'_>, callee: &Node) -> Result<bool> {
        match callee.kind {
            Kind::Lambda => self.any_acts(frame, &callee.children),
            // There is no way to know what `getattr(..)(..)` calls.
            Kind::Call => Ok(callee.callee_name() == "getattr"),
            _ => Ok(false),
        }
    }

    /// For a test-side function that is called, or for those `methods` of a class.
    fn code_acts(&mut self, frame: &Frame<'_>, callee: &Node, methods: &str, is_decorator: bool) -> Result<bool> {
        let Some(dotted) = callee.dotted() else { return Ok(false) };
        for place in self.imports.definitions(self.tree, frame.module, &dotted)? {
            if !self.entered.insert(place.identity() + methods) {
                continue;
            }
            let constructors =
                methods.split(' ').flat_map(|name| place.statement.members.named(name)).map(|member| &member.node);
            for function in constructors.chain([place.node()]) {
                let frame = Frame { module: &place.module, function: Some(function), is_decorator, in_class: false };
                let acts = match function.assigned_value() {
                    Some(alias) if alias.kind == Kind::Lambda => self.runs(&frame, alias)?,
                    Some(alias) if alias.dotted().is_some() => self.acts(&frame, &call_of(alias))? && !is_decorator,
                    _ => self.any_acts(&frame, function.body())?,
                };
                if acts {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Whether a call has side effects, judging by the `name` of its function. `qualified` is that name in full.
fn is_action(call: &Node, name: &str, qualified: &str) -> bool {
    if name == "open" {
        return call.arguments().iter().flat_map(Node::strings).any(|mode| among("w wb a ab w+ r+", mode));
    }
    let has_no_stream = || call.argument(1, "stream").is_none() && !call.walk().any(|node| node.kind == Kind::Spread);
    if among(HARMLESS_CALLS, qualified) || (qualified == "yaml.dump" && has_no_stream()) {
        return false;
    }
    among(ACTIONS, name)
}

/// Whether the call is like `partial(setattr, ..)`, which patches something when it is called later.
fn prepares_a_rewrite(call: &Node) -> bool {
    let is_rewriter = |function: &Node| function.dotted().is_some_and(|name| among(REWRITERS, last_name(&name)));
    call.callee_name() == "partial" && call.arguments().first().is_some_and(is_rewriter)
}

fn call_of(function: &Node) -> Node {
    function.replaced(Kind::Call, "", vec![function.clone()])
}
