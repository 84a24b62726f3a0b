//! Finds the side effects of running a statement.

use super::module;
use super::resolve::Sources;
use super::scope::{self, Definition, Scope};
use crate::seal::core::{Kind, Node, among};
use std::collections::HashSet;
use std::sync::Arc;

pub const HOOKS: &str = "beforeAll beforeEach afterAll afterEach aroundAll aroundEach before after setup teardown \
    suiteSetup suiteTeardown";
const MUTATING_METHODS: &str = "push pop shift unshift splice fill copyWithin set add delete clear mockImplementation \
    mockImplementationOnce mockReturnValue mockReturnValueOnce mockResolvedValue mockResolvedValueOnce \
    mockRejectedValue mockRejectedValueOnce";
const COPYING_METHODS: &str = "map flatMap filter slice concat split toSorted toReversed flat keys";
const MUTATING_FUNCTIONS: &str = "assign defineProperty defineProperties setPrototypeOf set deleteProperty freeze";
const MOCK_LIBRARIES: &str = "jest vi vitest mock sinon td expect chai mockery";
const PATCHING_METHODS: &str = "mock doMock unmock doUnmock dontMock setMock unstable_mockModule module spyOn method \
    getter replace replaceProperty stubGlobal stubEnv useFakeTimers setSystemTime retryTimes enableAutomock \
    addEqualityTesters addSnapshotSerializer setState setConfig use extend registerMock";
const PROCESS_METHODS: &str = "exit reallyExit abort kill chdir on once addListener prependListener removeAllListeners";
const WRITERS: &str = "writeFileSync appendFileSync copyFileSync cpSync renameSync writeFile copyFile";

/// How deep calls of test-side functions are followed.
const CALL_DEPTH: usize = 24;

/// The side effects that were found.
#[derive(Default)]
pub struct Effects {
    /// It patches something that is not the file's own: a global, an import, the runner.
    pub intrudes: bool,
    /// It registers a hook.
    pub hooks: bool,
    /// The variables whose values it changes, each with the scope that defines it.
    pub mutates: Vec<(Arc<Scope>, String)>,
}

/// A walk over code that collects its side effects.
pub struct Scan<'a> {
    sources: Sources<'a>,
    /// Whether test-side functions are followed, and reordering counts as a change.
    thorough: bool,
    depth: usize,
    seen: HashSet<usize>,
    effects: Effects,
}

impl<'a> Scan<'a> {
    /// The effects of running `node`.
    pub fn statement(sources: Sources<'a>, scope: &Arc<Scope>, node: &Node) -> Effects {
        let mut scan = Self { thorough: true, ..Self::new(sources) };
        scan.visit(node, scope);
        scan.effects
    }

    /// What a test's or a hook's own text changes.
    pub fn body(sources: Sources<'a>, scope: &Arc<Scope>, function: &Node) -> Effects {
        let mut scan = Self::new(sources);
        scan.enter(function, scope, None);
        scan.effects
    }

    fn new(sources: Sources<'a>) -> Self {
        Self { sources, thorough: false, depth: 0, seen: HashSet::new(), effects: Effects::default() }
    }

    fn visit(&mut self, node: &Node, scope: &Arc<Scope>) {
        if node.children.is_empty() || node.is_function() {
            return;
        }
        let mut inner = None;
        match node.kind {
            Kind::Assign | Kind::Update => node.children[0].places().into_iter().for_each(|it| self.assign(it, scope)),
            Kind::Unary if node.text == "delete" => self.assign(&node.children[0], scope),
            Kind::Call if !self.call(node, scope) => return,
            Kind::Pair if node.text == "field" => return,
            Kind::Block => inner = Some(transient(scope).declaring(&node.children)),
            Kind::Other if node.text == "for" => inner = Some(transient(scope).declaring(&node.children[0].children)),
            Kind::Loop => {
                let mut body = transient(scope).with_parameters_of(node);
                body.arguments = Some((Arc::clone(scope), vec![node.children[1].clone()]));
                inner = Some(body);
            }
            _ => {}
        }
        let inner = inner.map(Arc::new);
        for child in &node.children {
            self.visit(child, inner.as_ref().unwrap_or(scope));
        }
    }

    fn enter(&mut self, function: &Node, scope: &Arc<Scope>, arguments: Option<(Arc<Scope>, Vec<Node>)>) {
        let Some(body) = function.children.get(2) else { return };
        if self.depth < CALL_DEPTH && self.seen.insert(function.id()) {
            let mut inner = transient(scope).with_parameters_of(function);
            inner.arguments = arguments;
            self.depth += 1;
            self.visit(body, &Arc::new(inner));
            self.depth -= 1;
        }
    }

    /// Notes what a call does, and says whether its parts are still to be visited.
    fn call(&mut self, node: &Node, scope: &Arc<Scope>) -> bool {
        let Some((callee, arguments)) = node.call() else { return true };
        let names = callee.steps();
        let is_foreign = |name: &str| scope.lookup(name).is_none() || scope.import_of(name).is_some();
        let on_console = arguments.first().is_some_and(|target| target.name() == Some("console"));
        match names[..] {
            [hook] | ["test" | "it", hook] if among(HOOKS, hook) && is_hook(scope, names[0]) => {
                self.effects.hooks = true;
                return false;
            }
            // A matcher is sealed with the tests that call it.
            _ if module::added_matchers(node).is_some() => return false,
            ["jest" | "vi", "fn"] => return false,
            ["Object" | "Reflect", function] if among(MUTATING_FUNCTIONS, function) => {
                arguments.iter().take(1).for_each(|target| self.mutate(target, scope));
            }
            [library, .., method] if among(MOCK_LIBRARIES, library) && is_foreign(library) => {
                let stubs = matches!(method, "stub" | "spy") && !arguments.is_empty();
                self.effects.intrudes |= (among(PATCHING_METHODS, method) || stubs) && !on_console;
            }
            ["process", method] => self.effects.intrudes |= among(PROCESS_METHODS, method),
            ["eval" | "Function"] => self.effects.intrudes = true,
            [.., writer] if among(WRITERS, writer) => self.effects.intrudes = true,
            _ => {}
        }
        let receiver = callee.member();
        if let Some((object, method)) = receiver
            && (among(MUTATING_METHODS, method) || self.thorough && matches!(method, "sort" | "reverse"))
            && names.first() != Some(&"Reflect")
        {
            self.mutate(object, scope);
        }
        let passed = || Some((Arc::clone(scope), arguments.to_vec()));
        let called =
            receiver.filter(|(_, method)| matches!(*method, "call" | "apply")).map_or(callee, |(object, _)| object);
        if called.is_function() {
            self.enter(called, scope, passed());
        } else if self.thorough
            && let Some((home, function)) =
                self.sources.value_of(scope, called).filter(|(_, value)| value.is_function())
        {
            self.enter(&function, &home, passed());
        }
        // A callback is taken to run at once, on the elements of the receiver.
        let elements = receiver.filter(|(_, method)| !method.starts_with("reduce"));
        for callback in arguments.iter().filter(|argument| argument.is_function()) {
            self.enter(callback, scope, elements.map(|(object, _)| (Arc::clone(scope), vec![object.clone()])));
        }
        true
    }

    fn assign(&mut self, target: &Node, scope: &Arc<Scope>) {
        match (target.name(), target.object()) {
            (Some(name), _) => match scope.lookup(name) {
                Some((home, [.., Definition::Code(_) | Definition::Parameter])) => self.note(home, name),
                _ => self.effects.intrudes = true,
            },
            _ if target.steps() == ["Error", "stackTraceLimit"] => {}
            (None, Some(object)) => self.mutate(object, scope),
            (None, None) => {}
        }
    }

    /// Notes that the object which `value` evaluates to is changed, through every alias that leads to it.
    fn mutate(&mut self, value: &Node, scope: &Arc<Scope>) {
        if self.depth > CALL_DEPTH * 2 || !self.seen.insert(value.id()) {
            return;
        }
        self.depth += 1;
        if let Some(object) = value.object() {
            self.mutate(object, scope);
        } else if scope::required(value).is_some() {
            self.effects.intrudes = true;
        } else if let Some((callee, arguments)) = value.awaited().call() {
            let is_own = |object: &Node| {
                let root = object.steps().first().and_then(|name| scope.lookup(name));
                matches!(root, Some((_, [.., Definition::Code(_) | Definition::Parameter])))
            };
            match (callee.member(), &callee.steps()[..]) {
                (_, ["Object", "values" | "getPrototypeOf"] | ["jest" | "vi", "mocked" | "requireActual"]) => {
                    arguments.iter().for_each(|argument| self.mutate(argument, scope));
                }
                (Some((object, method)), _) if !among(COPYING_METHODS, method) && is_own(object) => {
                    self.mutate(object, scope);
                }
                _ => {}
            }
        } else if let Some(name) = value.name() {
            self.mutate_named(name, scope);
        }
        self.depth -= 1;
    }

    fn mutate_named(&mut self, name: &str, scope: &Arc<Scope>) {
        match scope.lookup(name) {
            Some((home, [.., Definition::Code(declaration)])) => {
                self.note(home, name);
                declaration.value().into_iter().for_each(|value| self.mutate(value, home));
            }
            Some((home, [.., Definition::Parameter])) => {
                self.note(home, name);
                if let Some((caller, arguments)) = &home.arguments {
                    arguments.iter().for_each(|argument| self.mutate(argument, caller));
                }
            }
            _ => self.effects.intrudes = true,
        }
    }

    fn note(&mut self, home: &Arc<Scope>, name: &str) {
        if !home.transient {
            self.effects.mutates.push((Arc::clone(home), name.to_owned()));
        }
    }
}

fn transient(parent: &Arc<Scope>) -> Scope {
    let mut scope = Scope::inside(parent);
    scope.transient = true;
    scope
}

/// Whether `name` is the runner's hook here. `setup` is just as often a helper.
fn is_hook(scope: &Arc<Scope>, name: &str) -> bool {
    scope.lookup(name).is_none() || scope.import_of(name).is_some_and(scope::Import::is_from_runner)
}

/// Whether a statement may do something that [`Scan`] cannot name: it calls a function for its effect, or jumps.
pub fn acts(statement: &Node) -> bool {
    match statement.kind {
        Kind::Jump | Kind::Import => true,
        Kind::Export => false,
        Kind::Statement => statement.children.first().is_some_and(|expression| !is_accounted_for(expression)),
        _ if statement.is_function() || statement.is_declaration() => false,
        _ => statement.children.iter().any(acts),
    }
}

fn is_accounted_for(expression: &Node) -> bool {
    let Some((callee, arguments)) = expression.call() else {
        return match expression.kind {
            Kind::Text => true,
            Kind::Assign | Kind::Update => {
                expression.children[0].places().iter().all(|it| it.steps().first() != Some(&"this"))
            }
            _ => false,
        };
    };
    match callee.steps()[..] {
        ["jest", "setTimeout"] | ["this", "timeout" | "slow"] | ["console", _] => true,
        [_, .., method] if among(MUTATING_METHODS, method) => names_a_variable(callee),
        [_, .., "forEach"] => {
            !arguments.iter().any(|callback| !callback.is_function() || callback.body().iter().any(acts))
        }
        _ => module::added_matchers(expression).is_some(),
    }
}

fn names_a_variable(callee: &Node) -> bool {
    callee.steps().first().is_some_and(|root| *root != "this")
}

/// Whether a name looks like a table of cases, which nothing has a reason to change, and not like working state.
pub fn is_table(scope: &Arc<Scope>, name: &str) -> bool {
    scope.constant(name).is_some_and(|(_, value)| {
        let is_constant_case = !name.contains(char::is_lowercase);
        !value.children.is_empty() && (value.kind == Kind::List || value.kind == Kind::Map && is_constant_case)
    })
}

/// Whether `node` replaces a function of an imported module. `around` holds the hooks that might put it back.
pub fn patches_for_good(scope: &Arc<Scope>, node: &Node, around: &[&Node]) -> bool {
    let is_imported = |object: &Node| {
        let root = std::iter::successors(Some(object), |inner| inner.object()).last().unwrap_or(object);
        scope::required(root).is_some() || root.name().is_some_and(|name| scope.import_of(name).is_some())
    };
    let anywhere = |wanted: &dyn Fn(&Node) -> bool| around.iter().chain([&node]).any(|place| place.any(&wanted));
    node.any(&|patch| match (patch.assignment().filter(|_| patch.kind == Kind::Assign), patch.call()) {
        (Some((target, value)), _) => {
            let assigns_again = |other: &Node| {
                other.id() != patch.id() && other.assignment().is_some_and(|(left, _)| left.sketch() == target.sketch())
            };
            value.is_function() && target.children[0].object().is_some_and(is_imported) && !anywhere(&assigns_again)
        }
        // Unlike `t.mock`, node's own `mock` is not reset after a test.
        (_, Some((callee, [object, _, _, ..]))) if callee.steps() == ["mock", "method"] => {
            let undoes = |other: &Node| other.member().is_some_and(|(_, name)| name.starts_with("res"));
            is_imported(object) && !anywhere(&undoes)
        }
        _ => false,
    })
}
