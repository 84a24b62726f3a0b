//! Finds a file's tests, the blocks around them, and which statements affect which tests.

use super::calls::{self, Registration, Role, Title};
use super::effects::{self, Effects, Scan};
use super::module::{self, Module};
use super::resolve::Sources;
use super::scope::{self, Item, Scope};
use crate::error::Result;
use crate::seal::PartKind;
use crate::seal::core::{Kind, Node};
use std::collections::HashMap;
use std::sync::Arc;

/// How deep a helper is searched for the tests that it registers.
const GENERATOR_DEPTH: usize = 3;

/// The structure of one test file.
#[derive(Default)]
pub struct Outline {
    pub tests: Vec<Found>,
    /// The file itself comes first.
    pub blocks: Vec<Block>,
    /// Statements that reach every test of the file, wherever they stand.
    pub intrusions: Vec<Item>,
    /// Tests and statements that replace a function of an imported module, and leave it so.
    pub patches: Vec<Item>,
    /// The tests and suites that are marked `only`.
    pub focused: Vec<Item>,
    /// The statements that change a variable, by its scope and name.
    pub mutations: HashMap<(usize, String), Vec<Item>>,
}

/// The file, a `describe` callback, or a loop or branch with tests inside.
#[derive(Clone, Default)]
pub struct Block {
    pub parent: Option<usize>,
    /// Its hooks and other statements with effects.
    pub effects: Vec<Item>,
    pub context: Inherited,
}

/// What a test inherits from its enclosing blocks.
#[derive(Clone, Default)]
pub struct Inherited {
    pub titles: Vec<Title>,
    pub condition: Option<String>,
    /// How many times it is registered, or 0 if that is not known.
    pub times: u32,
    /// It may be registered more than once.
    pub repeats: bool,
    pub focused: bool,
    /// The block whose tests a hook registered here applies to.
    suite: usize,
}

/// A test, and where it is registered.
pub struct Found {
    pub item: Item,
    pub block: usize,
    pub context: Inherited,
    /// It is a call of a helper that registers tests, whose titles are not known.
    pub generated: bool,
}

impl Outline {
    pub fn of(sources: Sources<'_>, module: &Arc<Module>) -> Result<Arc<Self>> {
        sources.tree.memo(&sources.key(module.file()), |tree| {
            let mut reader = Reader { sources: Sources { tree, ..sources }, outline: Self::default() };
            reader
                .outline
                .blocks
                .push(Block { context: Inherited { times: 1, ..Inherited::default() }, ..Block::default() });
            reader.read(&module.root.children, &module.scope, 0);
            let hoisted =
                |call| Item::new(&module.scope, call, PartKind::Surroundings, &format!("hoisted {}", call.sketch()));
            reader.outline.intrusions.extend(module.hoisted.iter().map(hoisted));
            reader.outline.patches = reader.outline.lasting_patches();
            Ok(reader.outline)
        })
    }

    fn lasting_patches(&self) -> Vec<Item> {
        let effects = self
            .blocks
            .iter()
            .enumerate()
            .flat_map(|(index, block)| block.effects.iter().map(move |item| (item, index)));
        let tests = self.tests.iter().map(|found| (&found.item, found.block));
        let lasts = |(item, block): &(&Item, usize)| {
            let around = || {
                self.enclosing(*block).chain(&self.blocks[..1]).flat_map(|block| &block.effects).map(|item| &item.node)
            };
            effects::patches_for_good(&item.scope, &item.node, &[])
                && effects::patches_for_good(&item.scope, &item.node, &around().collect::<Vec<_>>())
        };
        let all = effects.chain(tests).chain(self.intrusions.iter().map(|item| (item, 0)));
        all.filter(lasts).map(|(item, _)| item.clone()).collect()
    }

    /// The block `index` and those around it, without the file.
    pub fn enclosing(&self, index: usize) -> impl Iterator<Item = &Block> {
        let blocks = std::iter::successors(self.blocks.get(index), |block| self.blocks.get(block.parent?));
        blocks.filter(|block| block.parent.is_some())
    }
}

struct Reader<'a> {
    sources: Sources<'a>,
    outline: Outline,
}

impl Reader<'_> {
    fn read(&mut self, statements: &[Node], scope: &Arc<Scope>, block: usize) {
        let mut context = self.outline.blocks[block].context.clone();
        for statement in statements {
            if scope::imported_names(statement).is_some() {
                continue;
            }
            let expression = statement
                .children
                .first()
                .filter(|_| statement.kind == Kind::Statement || statement.is(Kind::Jump, "return"));
            if let Some((call, found)) =
                expression.and_then(|call| Some((call, Registration::of(self.sources, scope, call)?)))
            {
                self.registration(call, &found, scope, block, context.clone());
            } else if !statement.is_declaration() && self.holds_tests(statement, scope, GENERATOR_DEPTH) {
                match expression.and_then(|call| self.generator(call, scope, GENERATOR_DEPTH)) {
                    Some(function) => self.generated(statement, &function, scope, block, context.clone()),
                    None => self.container(statement, scope, block, &context),
                }
            } else {
                self.plain(statement, scope, block);
                if jumps(statement) {
                    context.condition.get_or_insert_with(|| "an earlier statement may leave the block".to_owned());
                }
            }
        }
    }

    fn registration(
        &mut self,
        call: &Node,
        found: &Registration,
        scope: &Arc<Scope>,
        block: usize,
        mut context: Inherited,
    ) {
        let registrar = &found.registrar;
        context.titles.push(found.title.clone());
        context.condition = context.condition.or_else(|| registrar.condition.clone());
        context.focused |= registrar.focused;
        if let Some(table) = &registrar.table {
            context.times = context.times.saturating_mul(calls::rows(self.sources, scope, table).unwrap_or(0));
            context.repeats = true;
        }
        let callback = found.body.as_ref().filter(|body| body.is_function());
        let body = callback.map_or(&[][..], |callback| &callback.children[2..3]);
        let header =
            Item::new(scope, &call.without(body), PartKind::Surroundings, &format!("`{}`", found.title.written));
        if registrar.focused {
            self.outline.focused.push(Item { name: format!("only {}", header.name), ..header.clone() });
        }
        self.place(&header, &Scan::statement(self.sources, scope, &header.node), block);
        match (registrar.role, callback, body.first()) {
            (Role::Suite, Some(callback), Some(body)) => {
                let mut inner = Scope::inside(scope).with_parameters_of(callback);
                inner.label = context.titles.iter().map(|title| title.written.as_str()).collect::<Vec<_>>().join(" > ");
                inner.arguments = Some((Arc::clone(scope), registrar.table.iter().cloned().collect()));
                inner.header = Some(header);
                context.suite = self.outline.blocks.len();
                self.open(body, inner, block, context);
            }
            (role, ..) => {
                let whole = Item { node: call.clone(), ..header };
                callback.into_iter().for_each(|callback| self.watch_tables(&whole, callback));
                self.outline.tests.push(Found { item: whole, block, context, generated: role == Role::Suite });
            }
        }
    }

    fn open(&mut self, body: &Node, scope: Scope, parent: usize, context: Inherited) {
        self.outline.blocks.push(Block { parent: Some(parent), effects: Vec::new(), context });
        self.read(&body.children, &Arc::new(scope.declaring(&body.children)), self.outline.blocks.len() - 1);
    }

    /// A call of a helper that registers tests is one lock, for all of them.
    fn generated(
        &mut self,
        statement: &Node,
        function: &Node,
        scope: &Arc<Scope>,
        block: usize,
        mut context: Inherited,
    ) {
        let item = Item::new(scope, statement, PartKind::Surroundings, &statement.sketch());
        let chooses = |node: &Node| {
            matches!(node.kind, Kind::If | Kind::Choice)
                || node.member().is_some_and(|(_, name)| matches!(name, "skip" | "skipIf" | "runIf" | "todo"))
        };
        if function.any(&chooses) {
            context.condition.get_or_insert_with(|| "its helper decides".to_owned());
        }
        context.titles.push(Title { written: statement.sketch(), pieces: Vec::new() });
        context.times = 0;
        self.outline.tests.push(Found { item, block, context, generated: true });
    }

    /// A loop, a branch or a call with a callback, with tests inside.
    fn container(&mut self, statement: &Node, scope: &Arc<Scope>, block: usize, outer: &Inherited) {
        let mut bodies: Vec<(Node, Node)> = Vec::new();
        statement.visit(&mut |node| {
            let blocks = node.children.iter().filter(|child| child.kind == Kind::Block);
            bodies.extend(blocks.map(|body| (node.clone(), body.clone())).filter(|_| node.kind != Kind::Block));
            node.kind != Kind::Block
        });
        if statement.kind == Kind::Block {
            return self.open(statement, Scope::inside(scope), block, outer.clone());
        }
        // A test in the middle of an expression, as in `slow && it(…)`, has no block of its own.
        if !bodies.iter().any(|(_, body)| self.holds_tests(body, scope, GENERATOR_DEPTH)) {
            let mut context = outer.clone();
            context.condition.get_or_insert_with(|| "the expression around it decides".to_owned());
            return self.generated(statement, statement, scope, block, context);
        }
        let holes: Vec<Node> = bodies.iter().map(|(_, body)| body.clone()).collect();
        let header = Item::new(scope, &statement.without(&holes), PartKind::Surroundings, &statement.sketch());
        self.place(&header, &Scan::statement(self.sources, scope, &header.node), block);
        let iterated = iterated(statement);
        for (index, (owner, body)) in bodies.iter().enumerate() {
            let mut context = outer.clone();
            let mut inner = Scope::inside(scope).with_parameters_of(owner);
            inner.arguments = Some((Arc::clone(scope), iterated.cloned().into_iter().collect()));
            inner.header = Some(Item { name: format!("{} (block {})", header.name, index + 1), ..header.clone() });
            if statement.kind == Kind::If
                || statement.kind == Kind::Other && matches!(&*statement.text, "switch" | "try")
            {
                let test = statement.child_of(Kind::If, 0).unwrap_or(statement).sketch();
                context.condition.get_or_insert(format!("it depends on {test}"));
            } else {
                let rows = iterated.and_then(|table| calls::rows(self.sources, scope, table));
                context.times = context.times.saturating_mul(rows.unwrap_or(0));
                context.repeats = true;
            }
            self.open(body, inner, block, context);
        }
    }

    fn plain(&mut self, statement: &Node, scope: &Arc<Scope>, block: usize) {
        let exported = module::commonjs_export(statement).map(|(_, value)| value).filter(|_| block == 0);
        let effects = Scan::statement(self.sources, scope, exported.unwrap_or(statement));
        let item = Item::new(scope, statement, PartKind::Surroundings, &statement.sketch());
        if effects.hooks {
            let call = statement.children.first().and_then(|call| call.call());
            for callback in call.iter().flat_map(|(_, arguments)| *arguments).filter(|argument| argument.is_function())
            {
                self.watch_tables(&item, callback);
            }
        }
        if !self.place(&item, &effects, block) && exported.is_none() && effects::acts(statement) {
            self.outline.blocks[block].effects.push(item);
        }
    }

    /// Records `item` against whatever its effects reach. Returns whether they reach every test of its block.
    fn place(&mut self, item: &Item, effects: &Effects, block: usize) -> bool {
        if effects.intrudes {
            self.outline.intrusions.push(item.clone());
        } else if effects.hooks {
            let suite = self.outline.blocks[block].context.suite;
            self.outline.blocks[suite].effects.push(item.clone());
        }
        for (home, name) in &effects.mutates {
            if Arc::ptr_eq(&home.source, &item.scope.source) || effects::is_table(home, name) {
                self.outline.mutations.entry((home.id(), name.clone())).or_default().push(item.clone());
            }
        }
        effects.intrudes || effects.hooks
    }

    /// A test or hook that rewrites a table of cases bears on every test that reads the table.
    fn watch_tables(&mut self, item: &Item, callback: &Node) {
        let mut effects =
            Effects { mutates: Scan::body(self.sources, &item.scope, callback).mutates, ..Effects::default() };
        effects.mutates.retain(|(home, name)| effects::is_table(home, name));
        self.place(item, &effects, 0);
    }

    fn holds_tests(&self, node: &Node, scope: &Arc<Scope>, depth: usize) -> bool {
        if node.kind == Kind::Call {
            let names = node.call().map(|(callee, _)| callee.steps()).unwrap_or_default();
            if names.last().is_some_and(|name| name.starts_with("before") || name.starts_with("after")) {
                return false;
            }
            if Registration::of(self.sources, scope, node).is_some() || self.generator(node, scope, depth).is_some() {
                return true;
            }
        }
        // A function that is only stored registers nothing yet.
        let runs = |child: &&Node| !child.is_function() || node.kind == Kind::Call;
        node.children.iter().filter(runs).any(|child| self.holds_tests(child, scope, depth))
    }

    /// The test-side function that `call` calls or passes on, if that function registers tests.
    fn generator(&self, call: &Node, scope: &Arc<Scope>, depth: usize) -> Option<Node> {
        let (callee, arguments) = call.awaited().call()?;
        let passed = arguments.iter().filter(|_| callee.member().is_some_and(|(_, method)| method == "forEach"));
        std::iter::once(callee).chain(passed).find_map(|candidate| {
            let (home, function) = self.sources.value_of(scope, candidate).filter(|(_, value)| value.is_function())?;
            self.holds_tests(&function.children[2], &home, depth.checked_sub(1)?).then_some(function)
        })
    }
}

/// The table that `for (… of table)` or `table.forEach(…)` goes through.
fn iterated(statement: &Node) -> Option<&Node> {
    if statement.kind == Kind::Loop {
        return statement.children.get(1);
    }
    let (table, method) = statement.children.first()?.call()?.0.member()?;
    matches!(method, "forEach" | "map").then_some(table)
}

pub fn jumps(statement: &Node) -> bool {
    statement.kind == Kind::Jump && statement.text != "throw"
        || !statement.is_function() && statement.children.iter().any(jumps)
}
