//! What the Rakefile and the Gemfile decide about a run.

use super::ast::{Kind, Node};
use super::effects::{self, Effects};
use super::loads::{self, Load};
use super::mentions::{self, Mentions};
use super::places::{self, Origin, UNKNOWN};
use super::{Dialect, lower, roles};
use crate::error::Result;
use crate::paths;
use crate::seal::{Part, PartKind};
use crate::tree::{Tree, compile_glob};
use std::collections::BTreeSet;
use std::sync::Arc;

/// In the order that rake looks for them.
const NAMES: [&str; 4] = ["rakefile", "Rakefile", "rakefile.rb", "Rakefile.rb"];
const HARMLESS_FIELDS: &[&str] = &["verbose", "warning", "description"];
const HARMLESS_OPTIONS: &[&str] = &["-v", "--verbose", "--pride", "-p", "--show-skips", "-w", "--color"];

struct Script {
    file: String,
    text: Arc<str>,
    program: Node,
}

/// A project's Rakefile, followed by the task files that it loads.
pub struct Rakefiles {
    project: String,
    scripts: Vec<Script>,
}

/// What the minitest tasks set, as far as it is written out. Paths count from the project's folder.
#[derive(Debug, Default)]
pub struct TestTasks {
    pub exist: bool,
    pub libs: Vec<String>,
    pub patterns: Vec<String>,
    pub excluded: Vec<String>,
    pub ruby_options: Vec<String>,
    pub prelude: Vec<String>,
}

/// The Rakefile that rake would use.
pub fn path(tree: &Tree, project: &str) -> Result<Option<String>> {
    let found = tree.list(project, "[Rr]akefile{,.rb}")?;
    Ok(NAMES.iter().map(|name| paths::join(project, name)).find(|file| found.contains(file)))
}

impl Rakefiles {
    pub fn load(tree: &Tree, project: &str) -> Result<Arc<Self>> {
        tree.memo(project, |tree| {
            let mut files: Vec<String> = path(tree, project)?.into_iter().collect();
            files.extend(tree.list(&paths::join(project, "rakelib"), "*.rake")?.iter().cloned());
            let mut scripts: Vec<Script> = Vec::new();
            while let Some(file) = files.get(scripts.len()).cloned() {
                let text = tree.text(&file)?.unwrap_or_default();
                let program = lower::parse(&file, &text)?;
                for loaded in task_files(tree, &program, Origin { file: &file, project })? {
                    if !files.contains(&loaded) {
                        files.push(loaded);
                    }
                }
                scripts.push(Script { file, text, program });
            }
            Ok(Self { project: project.to_owned(), scripts })
        })
    }

    pub fn test_tasks(&self) -> TestTasks {
        let mut tasks = TestTasks::default();
        for script in &self.scripts {
            script.program.walk(&mut |node| {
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
        let main = if dialect == Dialect::RSpec { "spec" } else { "test" };
        let mut waiting = Vec::new();
        let mut parts = Vec::new();
        for script in &self.scripts {
            let effects = Effects::of(&script.program, dialect, &|path| path.first() == Some(&"Rake"));
            for (namespace, node) in statements(&script.program.children, "") {
                let name = task_name(node, dialect).map(|name| format!("{namespace}{name}"));
                let names_main = node.any(&|inner| inner.literal() == Some(main));
                if name.as_deref() == Some("default") && names_main && node.block().is_none() {
                    parts.push(
                        Part::fact(PartKind::Setting, &script.file, "task default", format!("runs {main}"))
                            .free_to_add(),
                    );
                    continue;
                }
                let alters_rake = node.any(&|inner| inner.is(Kind::Constant, "Rake"))
                    && (names_main || matches!(node.kind, Kind::Class | Kind::Module));
                let defines_task = node.any(&|inner| task_name(inner, dialect).is_some_and(|name| name == main));
                let replaces_shell =
                    node.kind == Kind::Def && ["ruby", "sh", "system", "fail", "task"].contains(&node.text.as_str());
                let acts = name.is_none()
                    && (alters_rake
                        || defines_task
                        || replaces_shell
                        || effects.disturbs(node) && !is_deferred_rule(node));
                let mut keys: Vec<String> = effects::changes(node, dialect)
                    .iter()
                    .map(|target| mentions::variable(target, &script.file))
                    .collect();
                keys.extend((node.kind == Kind::Def).then(|| node.text.clone()));
                let keys = name.clone().map_or(keys, |name| vec![format!("task {name}")]);
                waiting.push((script, node, keys, acts, name));
            }
        }
        let mut wanted = BTreeSet::from([format!("task {main}")]);
        let mut sealed = BTreeSet::new();
        while let Some(index) = (0..waiting.len()).find(|index| {
            !sealed.contains(index) && (waiting[*index].3 || waiting[*index].2.iter().any(|key| wanted.contains(key)))
        }) {
            sealed.insert(index);
            let (script, node, ..) = waiting[index];
            let mentions = Mentions::of(node, Origin { file: &script.file, project: &self.project });
            wanted
                .extend(mentions.names.into_iter().chain(mentions.literals.iter().map(|name| format!("task {name}"))));
        }
        for (script, node, _, _, name) in sealed.into_iter().map(|index| &waiting[index]) {
            let name = name.as_ref().map_or_else(|| roles::label(node), |name| format!("task {name}"));
            let settings = is_runner_task(node, dialect).then(|| without_presentation(node));
            let digest = settings.as_ref().unwrap_or(node).digest();
            // A task with the default settings only offers another way to run every test.
            let free_to_add = settings.is_some_and(|task| task.body().is_empty());
            parts.push(Part {
                free_to_add,
                ..Part::source(PartKind::Setting, &script.file, name, digest, &script.text, node.range.clone())
            });
        }
        parts
    }
}

impl TestTasks {
    fn add(&mut self, task: &Node) {
        let is_rake = task.origin().constant_path().first() == Some(&"Rake");
        let (mut has_files, mut patterns) = (false, Vec::new());
        self.exist = true;
        self.libs
            .extend(if is_rake { &["lib"][..] } else { &["lib", "test", "."] }.iter().map(|lib| (*lib).to_owned()));
        for statement in task.body() {
            let (mut texts, mut excluded) = (Vec::new(), Vec::new());
            statement.walk(&mut |node| {
                texts.extend((node.kind == Kind::Text).then(|| node.text.clone()));
                excluded.extend(
                    node.arguments()
                        .iter()
                        .filter(|_| node.calls(&["exclude"]))
                        .filter_map(Node::literal)
                        .map(str::to_owned),
                );
                node.kind != Kind::Template
            });
            let sets = |fields: &[&str]| {
                statement
                    .any(&|node| node.calls(fields) && node.receiver().is_some_and(|task| task.kind == Kind::Local))
            };
            if sets(&["libs"]) {
                self.libs.extend(texts);
            } else if sets(&["pattern", "test_files", "test_globs"]) {
                has_files = true;
                patterns.extend(
                    texts
                        .into_iter()
                        .filter(|text| text.ends_with(".rb") && !excluded.contains(text) && compile_glob(text).is_ok()),
                );
                self.excluded.extend(excluded.into_iter().filter(|glob| compile_glob(glob).is_ok()));
            } else if sets(&["ruby_opts"]) {
                self.ruby_options.extend(texts.iter().flat_map(|text| shlex::split(text)).flatten());
            } else if sets(&["test_prelude"]) {
                self.prelude.extend(texts);
            }
        }
        if patterns.is_empty() {
            patterns
                .push(if is_rake && !has_files { "test/test*.rb" } else { "test/**/{test_*,*_test}.rb" }.to_owned());
        }
        self.patterns.extend(patterns);
    }
}

/// Whether the Ruby file `file` has `require_relative feature` among its top-level statements.
pub fn file_requires(tree: &Tree, file: &str, feature: &str) -> Result<bool> {
    let program = lower::parse(file, &tree.text(file)?.unwrap_or_default())?;
    Ok(program
        .children
        .iter()
        .any(|node| node.commands(&["require_relative"]) && node.first_literal() == Some(feature)))
}

/// Gems that do not come from a gem server, and code in the Gemfile that acts on the process.
pub fn gemfile_parts(tree: &Tree, project: &str, dialect: Dialect) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for file in ["Gemfile", "gems.rb"].map(|name| paths::join(project, name)) {
        let Some(text) = tree.text(&file)? else { continue };
        let program = lower::parse(&file, &text)?;
        let mut seal = |node: &Node, name: String| {
            parts.push(Part::source(PartKind::Setting, &file, name, node.digest(), &text, node.range.clone()))
        };
        program.walk(&mut |node| {
            if node.commands(&["gem"]) && node.tags().any(|tag| ["path", "git", "github"].contains(&tag)) {
                seal(node, format!("gem {}", node.first_literal().unwrap_or_default()));
            } else if node.commands(&["path", "git", "github"]) && node.block().is_some() {
                seal(node, node.text.clone());
            }
            true
        });
        let effects = Effects::of(&program, dialect, &|_| true);
        program.children.iter().filter(|node| effects.disturbs(node)).for_each(|node| seal(node, roles::label(node)));
    }
    Ok(parts)
}

/// The files outside the implementation that a Rakefile loads or imports.
fn task_files(tree: &Tree, program: &Node, origin: Origin<'_>) -> Result<Vec<String>> {
    let required = loads::loads(program, origin).into_iter().filter_map(|load| match load {
        Load::Feature(place) if place.starts_with(['/', '.']) && !place.ends_with(".rake") => {
            Some(format!("{}.rb", place.trim_end_matches(".rb")))
        }
        _ => None,
    });
    let mut files = Vec::new();
    let named =
        origin.places(program).into_iter().filter(|place| place.ends_with(".rake") && !place.starts_with(UNKNOWN));
    for path in named.chain(required).flat_map(|place| places::candidates(&place, &[origin.project])) {
        let inside = paths::below(origin.project, &path).unwrap_or(&path);
        let is_implementation =
            ["lib/", "app/", "config/"].iter().any(|folder| inside.starts_with(folder)) && !path.ends_with(".rake");
        match places::split_glob(&path) {
            _ if is_implementation || path.contains(".forge/") => {}
            (_, glob) if glob.is_empty() => files.extend(tree.is_file(&path).then(|| path.clone())),
            (folder, glob) if compile_glob(&glob).is_ok() => files.extend(tree.list(folder, &glob)?.iter().cloned()),
            _ => {}
        }
    }
    Ok(files)
}

fn statements<'a>(nodes: &'a [Node], namespace: &str) -> Vec<(String, &'a Node)> {
    let expand = |node: &'a Node| match node.first_literal() {
        Some(name) if node.commands(&["namespace"]) => statements(node.body(), &format!("{namespace}{name}:")),
        _ if node.kind == Kind::List
            && node.children.iter().all(|clause| {
                !clause.is(Kind::Other, "rescue") || clause.any(&|class| class.is(Kind::Constant, "LoadError"))
            }) =>
        {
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
        Kind::Hash => first.children.first()?.children.first()?.literal(),
        _ => first.literal().or_else(|| first.children.first().filter(|_| first.kind == Kind::Pair)?.literal()),
    });
    let renamed = node.body().iter().find(|inner| inner.kind == Kind::Assign && inner.children[0].calls(&["name"]));
    if is_runner_task(node, dialect) {
        let default = if dialect == Dialect::RSpec { "spec" } else { "test" };
        return Some(renamed.and_then(|inner| inner.children[1].literal()).or(named).unwrap_or(default).to_owned());
    }
    named.filter(|_| node.commands(&["task", "multitask"])).map(str::to_owned)
}

fn without_presentation(task: &Node) -> Node {
    let is_harmless = |statement: &&Node| {
        if statement.calls(&["<<"]) && statement.first_literal() == Some("lib") {
            return statement.receiver().is_some_and(|list| list.calls(&["libs"]) && list.origin().kind == Kind::Local);
        }
        let [field, value] = &statement.children[..] else { return false };
        let only_output = value.literal().is_some_and(|options| {
            options.split_whitespace().all(|option| HARMLESS_OPTIONS.contains(&option) || option.starts_with("--seed="))
        });
        statement.kind == Kind::Assign
            && super::harmless::is_inert(value)
            && (field.calls(HARMLESS_FIELDS) || field.calls(&["options", "rspec_opts"]) && only_output)
    };
    task.with_body(task.body().iter().filter(|statement| !is_harmless(statement)).cloned().collect())
}
