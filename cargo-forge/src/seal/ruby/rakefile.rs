//! Seals the parts of the Rakefile that can affect a test run.

use super::effects::{self, Effects};
use super::loads::{self, Load};
use super::mentions::{self, Mentions};
use super::test_tasks::TestTasks;
use super::{Dialect, labels, lower};
use crate::error::Result;
use crate::paths;
use crate::seal::core::path::{self, Origin, ROOT, UNKNOWN};
use crate::seal::core::{Kind, Node, Source};
use crate::seal::{Part, PartKind};
use crate::tree::{Tree, compile_glob};
use std::collections::BTreeSet;
use std::sync::Arc;

/// In the order that rake looks for them.
const NAMES: [&str; 4] = ["rakefile", "Rakefile", "rakefile.rb", "Rakefile.rb"];
const HARMLESS_FIELDS: &[&str] = &["verbose", "warning", "description"];
const HARMLESS_OPTIONS: &[&str] = &["-v", "--verbose", "--pride", "-p", "--show-skips", "-w", "--color"];

struct Script {
    source: Source,
    program: Node,
}

/// A project's Rakefile, followed by the task files that it loads.
pub struct Rakefiles {
    project: String,
    scripts: Vec<Script>,
}

/// A statement at the top of a script, or of a namespace in it.
struct Statement<'a> {
    script: &'a Script,
    node: &'a Node,
    /// The task that it defines.
    task: Option<String>,
    /// The names whose mention makes it part of a seal.
    keys: Vec<String>,
    /// It takes effect without being named.
    always: bool,
}

impl Rakefiles {
    /// The Rakefile that rake would use.
    pub fn main_file(tree: &Tree, project: &str) -> Result<Option<String>> {
        let found = tree.list(project, "[Rr]akefile{,.rb}")?;
        Ok(NAMES.iter().map(|name| paths::join(project, name)).find(|file| found.contains(file)))
    }

    pub fn load(tree: &Tree, project: &str) -> Result<Arc<Self>> {
        tree.memo(project, |tree| {
            let mut files: Vec<String> = Self::main_file(tree, project)?.into_iter().collect();
            files.extend(tree.list(&paths::join(project, "rakelib"), "*.rake")?.iter().cloned());
            let mut scripts: Vec<Script> = Vec::new();
            while let Some(file) = files.get(scripts.len()).cloned() {
                let text = tree.text(&file)?.unwrap_or_default();
                let program = lower::parse(&file, &text)?;
                for loaded in task_files(tree, &program, Origin { file: &file, project, lookup: None })? {
                    if !files.contains(&loaded) {
                        files.push(loaded);
                    }
                }
                scripts.push(Script { source: Source::new(&file, text), program });
            }
            Ok(Self { project: project.to_owned(), scripts })
        })
    }

    pub fn test_tasks(&self) -> TestTasks {
        let mut tasks = TestTasks::default();
        for script in &self.scripts {
            script.program.visit(&mut |node| {
                if is_runner_task(node, Dialect::Minitest) {
                    tasks.add(node);
                }
                true
            });
        }
        tasks
    }

    /// The statements that define or alter the test task, those that these use, and those that act on the process.
    pub fn parts(&self, dialect: Dialect) -> Vec<Part> {
        let main = main_task(dialect);
        let (mut parts, mut candidates) = (Vec::new(), Vec::new());
        for script in &self.scripts {
            let effects = Effects::of(&script.program, dialect, &|path| path.first() == Some(&"Rake"));
            for (namespace, node) in statements(&script.program.children, "") {
                let task = task_name(node, dialect).map(|name| format!("{namespace}{name}"));
                if task.as_deref() == Some("default") && has_literal(node, main) && node.block().is_none() {
                    let part =
                        Part::fact(PartKind::Setting, &script.source.file, "task default", format!("runs {main}"));
                    parts.push(part.free_to_add());
                } else {
                    candidates.push(Statement::new(script, node, task, &effects, dialect));
                }
            }
        }
        parts.extend(self.reached_from(main, &candidates).into_iter().map(|index| candidates[index].part(dialect)));
        parts
    }

    fn reached_from(&self, task: &str, statements: &[Statement<'_>]) -> BTreeSet<usize> {
        let mut wanted = BTreeSet::from([task_key(task)]);
        let mut reached = BTreeSet::new();
        loop {
            let is_next = |(index, statement): &(usize, &Statement<'_>)| {
                !reached.contains(index) && (statement.always || statement.keys.iter().any(|key| wanted.contains(key)))
            };
            let Some((index, statement)) = statements.iter().enumerate().find(is_next) else { return reached };
            reached.insert(index);
            let origin = Origin { file: &statement.script.source.file, project: &self.project, lookup: None };
            let mentions = Mentions::of(statement.node, origin);
            wanted.extend(mentions.literals.iter().map(|name| task_key(name)).chain(mentions.names));
        }
    }
}

impl<'a> Statement<'a> {
    fn new(script: &'a Script, node: &'a Node, task: Option<String>, effects: &Effects<'_>, dialect: Dialect) -> Self {
        if let Some(name) = &task {
            return Self { script, node, keys: vec![task_key(name)], task, always: false };
        }
        let main = main_task(dialect);
        let alters_rake = node.any(&|inner| inner.is(Kind::Constant, "Rake"))
            && (has_literal(node, main) || matches!(node.kind, Kind::Class | Kind::Module));
        let defines_main = node.any(&|inner| task_name(inner, dialect).is_some_and(|name| name == main));
        let replaces_shell =
            node.kind == Kind::Function && ["ruby", "sh", "system", "fail", "task"].contains(&node.text.as_str());
        let disturbs = effects.disturbs(node) && !is_deferred_rule(node);
        let changed = effects::changes(node, dialect);
        let variables = changed.iter().map(|target| mentions::variable(target, &script.source.file));
        let keys = variables.chain((node.kind == Kind::Function).then(|| node.text.clone())).collect();
        Self { script, node, task, keys, always: alters_rake || defines_main || replaces_shell || disturbs }
    }

    fn part(&self, dialect: Dialect) -> Part {
        let Self { script, node, task, .. } = self;
        let name = task.as_deref().map_or_else(|| labels::of_statement(node), task_key);
        let settings = is_runner_task(node, dialect).then(|| without_presentation(node));
        let part = script.source.part(PartKind::Setting, name, settings.as_ref().unwrap_or(node));
        // A task with the default settings only offers another way to run every test.
        Part { free_to_add: settings.is_some_and(|task| task.body().is_empty()), ..part }
    }
}

fn main_task(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::RSpec => "spec",
        Dialect::Minitest => "test",
    }
}

fn task_key(name: &str) -> String {
    format!("task {name}")
}

fn has_literal(node: &Node, text: &str) -> bool {
    node.any(&|inner| inner.literal() == Some(text))
}

/// The files outside the implementation that a Rakefile loads or imports.
fn task_files(tree: &Tree, program: &Node, origin: Origin<'_>) -> Result<Vec<String>> {
    let required = loads::loads(program, origin).into_iter().filter_map(|load| match load {
        Load::Feature(place) if place.starts_with([ROOT, '.']) && !place.ends_with(".rake") => {
            Some(format!("{}.rb", place.trim_end_matches(".rb")))
        }
        _ => None,
    });
    let mut files = Vec::new();
    let named = origin
        .reads(program, &|_| false)
        .paths
        .into_iter()
        .map(|it| it.path)
        .filter(|place| place.ends_with(".rake") && !place.starts_with(UNKNOWN));
    for path in named.chain(required).flat_map(|place| path::candidates(&place, &[origin.project])) {
        let inside = paths::below(origin.project, &path).unwrap_or(&path);
        let is_implementation =
            ["lib/", "app/", "config/"].iter().any(|folder| inside.starts_with(folder)) && !path.ends_with(".rake");
        match path::split_glob(&path) {
            _ if is_implementation || path.contains(".forge/") => {}
            (_, glob) if glob.is_empty() => files.extend(tree.is_file(&path).then(|| path.clone())),
            (folder, glob) if compile_glob(&glob).is_ok() => files.extend(tree.list(folder, &glob)?.iter().cloned()),
            _ => {}
        }
    }
    Ok(files)
}

fn statements<'a>(nodes: &'a [Node], namespace: &str) -> Vec<(String, &'a Node)> {
    // `begin ... rescue LoadError` only makes its tasks optional.
    let hides_no_failure =
        |clause: &Node| !clause.is(Kind::Other, "rescue") || clause.any(&|class| class.is(Kind::Constant, "LoadError"));
    let expand = |node: &'a Node| match node.first_literal() {
        Some(name) if node.commands(&["namespace"]) => statements(node.body(), &format!("{namespace}{name}:")),
        _ if node.kind == Kind::Block && node.children.iter().all(hides_no_failure) => {
            statements(&node.children, namespace)
        }
        _ => vec![(namespace.to_owned(), node)],
    };
    nodes.iter().filter(|node| !node.commands(&["desc"])).flat_map(expand).collect()
}

fn is_runner_task(node: &Node, dialect: Dialect) -> bool {
    let class = node.receiver().map(Node::constant_path).unwrap_or_default();
    node.calls(&["new", "create"])
        && match dialect {
            Dialect::RSpec => class == ["RSpec", "Core", "RakeTask"],
            Dialect::Minitest => class.last() == Some(&"TestTask"),
        }
}

fn is_deferred_rule(node: &Node) -> bool {
    node.commands(&["rule", "file", "directory", "task", "multitask"])
}

/// The task that `node` defines.
fn task_name(node: &Node, dialect: Dialect) -> Option<String> {
    let named = node.arguments().first().and_then(|first| match first.kind {
        Kind::Map => first.children.first()?.children.first()?.literal(),
        _ => first.literal().or_else(|| first.children.first().filter(|_| first.kind == Kind::Pair)?.literal()),
    });
    let renamed = node.body().iter().find(|inner| inner.kind == Kind::Assign && inner.children[0].calls(&["name"]));
    if is_runner_task(node, dialect) {
        let name = renamed.and_then(|inner| inner.children[1].literal()).or(named);
        return Some(name.unwrap_or(main_task(dialect)).to_owned());
    }
    named.filter(|_| node.commands(&["task", "multitask"])).map(str::to_owned)
}

fn without_presentation(task: &Node) -> Node {
    let is_harmless = |statement: &&Node| {
        if statement.calls(&["<<"]) && statement.first_literal() == Some("lib") {
            return statement.receiver().is_some_and(|list| list.calls(&["libs"]) && list.origin().kind == Kind::Name);
        }
        let [field, value] = &statement.children[..] else { return false };
        let only_output = value.literal().is_some_and(|options| {
            options.split_whitespace().all(|option| HARMLESS_OPTIONS.contains(&option) || option.starts_with("--seed="))
        });
        // A plain list of test files need not be sealed: a locked test that it leaves out is reported as missing.
        let only_lists_tests = !value.any(&|node| match node.kind {
            Kind::Text => !node.text.starts_with("test/") || node.text.contains(".."),
            Kind::Constant => !["FileList", "Rake", "Dir"].contains(&&*node.text),
            _ => {
                !matches!(node.kind, Kind::List | Kind::Group | Kind::Absent) && !node.calls(&["[]", "glob", "exclude"])
            }
        });
        let is_only_shown = field.calls(HARMLESS_FIELDS) || field.calls(&["options", "rspec_opts"]) && only_output;
        statement.kind == Kind::Assign
            && (is_only_shown && super::harmless::is_inert(value)
                || field.calls(&["pattern", "test_files", "test_globs"]) && only_lists_tests)
    };
    task.with_body(Some(task.body().iter().filter(|statement| !is_harmless(statement)).cloned().collect()))
}
