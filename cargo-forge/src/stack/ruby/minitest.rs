//! minitest, which a test task of the Rakefile sets up.

use super::evidence::Evidence;
use super::runner::Runner;
use super::{detect, shims, sites};
use crate::error::{Context, Result};
use crate::files::Edit;
use crate::seal::ruby::{self, Dialect, Layout, Rakefiles};
use crate::seal::{Language, Part, PartKind};
use crate::stack::{self, Authoring, Collection, LockedTest, PlainRun, Run, Session, Setup, Suite, TestWish, Version};
use crate::tree::Tree;
use crate::{bundle, paths};
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::Arc;

pub struct Minitest;

const HELPERS: [&str; 3] = ["test/test_helper.rb", "test/helper.rb", "spec/spec_helper.rb"];
const NEW_RAKEFILE: &str = "require \"rake/testtask\"\n\nRake::TestTask.new do |task|\n  task.libs << \"test\"\n  \
                            task.pattern = \"test/**/{test_*,*_test}.rb\"\nend\n";

fn layout(tree: &Tree, project: &str) -> Result<Arc<Layout>> {
    tree.memo(&format!("minitest\0{project}"), |tree| {
        let tasks = Rakefiles::load(tree, project)?.test_tasks();
        let patterns = |globs: &[String]| globs.iter().map(|glob| Layout::pattern(project, glob)).collect::<Vec<_>>();
        let in_project = |path: &str| paths::join(project, path);
        let folder =
            if tree.is_dir(&in_project("test")) || !tree.is_dir(&in_project("spec")) { "test" } else { "spec" };
        let (libs, globs) = match tasks.exist {
            true => (tasks.libs.clone(), tasks.patterns.clone()),
            false => (vec!["lib".into(), folder.into()], vec![format!("{folder}/**/{{test_*,*_test,*_spec}}.rb")]),
        };
        let included = patterns(&globs);
        let first_step = |(dir, _): &(String, String)| paths::below(project, dir)?.split('/').next().map(in_project);
        Ok(Layout {
            dialect: Dialect::Minitest,
            project: project.to_owned(),
            root: included.first().and_then(first_step).unwrap_or_else(|| in_project(folder)),
            load_path: libs.iter().map(|lib| in_project(lib)).collect(),
            preloads: tasks.preloads(),
            patterns: included,
            excluded: patterns(&tasks.excluded),
            tag_filters: Vec::new(),
        })
    })
}

/// The file that loads the shim, and what it requires. Without a test task, as in Rails, that is the test helper.
fn wiring(tree: &Tree, project: &str) -> Result<(String, String)> {
    let has_task = Rakefiles::load(tree, project)?.test_tasks().exist;
    Ok(match HELPERS.iter().map(|name| paths::join(project, name)).find(|helper| !has_task && tree.is_file(helper)) {
        Some(helper) => (helper.clone(), shims::feature(paths::parent(&helper), "minitest_guard")),
        None => (
            Rakefiles::main_file(tree, project)?.unwrap_or_else(|| paths::join(project, "Rakefile")),
            shims::feature(project, "rake_guard"),
        ),
    })
}

fn runner<'a>(session: &'a Session<'a>) -> Runner<'a> {
    Runner { session, program: "ruby", env: &[("FORGE_RUBY_TASK", "1")] }
}

/// Starts Ruby as the test task would, without the rest of the Rakefile.
fn arguments(session: &Session<'_>, files: &[String], is_guarded: bool) -> Result<Vec<OsString>> {
    let tasks = Rakefiles::load(session.tree, session.project)?.test_tasks();
    let plan = session.scratch_dir();
    let contents = [
        ("prelude", tasks.prelude.join("\n")),
        ("files", files.join("\n")),
        ("load_tests.rb", bundle::file("adapters/ruby/runner/load_tests.rb")),
    ];
    contents
        .iter()
        .try_for_each(|(name, text)| fs::write(plan.join(name), text))
        .cannot(|| "write the list of test files".into())?;
    let runner = runner(session);
    let mut words: Vec<String> = layout(session.tree, session.project)?
        .load_path
        .iter()
        .map(|lib| format!("-I{}", runner.relative(lib)))
        .collect();
    words.extend(is_guarded.then(|| format!("-r./{}", shims::feature(session.project, "minitest_guard"))));
    let script = [plan.join("load_tests.rb").into(), plan.into()];
    Ok(words
        .into_iter()
        .chain(tasks.ruby_options)
        .map(OsString::from)
        .chain(script)
        .chain(session.runner.args.iter().map(OsString::from))
        .collect())
}

impl Setup for Minitest {
    fn name(&self) -> &'static str {
        "minitest"
    }

    fn detect(&self, tree: &Tree, files: &[String]) -> Result<Vec<String>> {
        Ok(detect::minitest_projects(tree, files))
    }

    fn claims(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        Ok(file.ends_with(".rb") && layout(tree, project)?.runs(tree, file)?)
    }

    fn language(&self, tree: &Tree, project: &str) -> Result<Box<dyn Language>> {
        Ok(Box::new(Layout::clone(&*layout(tree, project)?)))
    }

    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>> {
        let (file, feature) = wiring(tree, project)?;
        let wired = self
            .is_wired(tree, project, "")?
            .then(|| Part::fact(PartKind::Setting, &file, "the line that loads the adapter", feature));
        super::settings(tree, &*layout(tree, project)?, wired.into_iter().collect())
    }

    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        let mut edits = shims::write(tree);
        let (file, feature) = wiring(tree, project)?;
        let line = format!("require_relative \"{feature}\"");
        if !tree.is_file(&file) {
            edits.push(Edit::write(file, format!("{line}\n{NEW_RAKEFILE}")));
        } else if !self.is_wired(tree, project, "")? {
            let uses_single_quotes =
                tree.text(&file)?.is_some_and(|text| text.contains("require '") && !text.contains("require \""));
            let line = if uses_single_quotes { line.replace('"', "'") } else { line };
            edits.push(shims::add_line(tree, &file, &line)?);
        }
        Ok(edits)
    }

    fn unwire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for file in HELPERS.iter().map(|name| paths::join(project, name)).chain(Rakefiles::main_file(tree, project)?) {
            let Some(edit) = shims::remove_line(tree, &file)? else { continue };
            let was_created = edit.content.as_deref() == Some(NEW_RAKEFILE.as_bytes());
            edits.push(if was_created { Edit::remove(file) } else { edit });
        }
        Ok(edits)
    }

    fn is_wired(&self, tree: &Tree, project: &str, _file: &str) -> Result<bool> {
        let (file, feature) = wiring(tree, project)?;
        ruby::requires_relative(tree, &file, &feature)
    }
}

impl stack::Runner for Minitest {
    fn run(&self, session: &Session<'_>) -> Result<Run> {
        let runner = runner(session);
        let arguments = arguments(session, &runner.locked_files(), true)?;
        runner.run_locked(&*layout(session.tree, session.project)?, &arguments)
    }

    fn run_suite(&self, session: &Session<'_>) -> Result<Suite> {
        let runner = runner(session);
        let files = runner.all_relative(&layout(session.tree, session.project)?.test_files(session.tree)?);
        let results = session.scratch_dir().join("results");
        fs::write(&results, "").cannot(|| "prepare a file for results".into())?;
        let finished = runner.execute(&arguments(session, &files, false)?, "")?;
        let mut suite = Suite { log: finished.log(), ..Suite::default() };
        for line in String::from_utf8_lossy(&fs::read(results).cannot(|| "read the results".into())?).lines() {
            let Some((outcome, name)) = line.split_once(' ') else { continue };
            if outcome == "passed" { &mut suite.passed } else { &mut suite.failed }.insert(name.to_owned());
        }
        suite.passed.retain(|name| !suite.failed.contains(name));
        let is_complete = suite.log.contains(" assertions, ") && (finished.succeeded() || !suite.failed.is_empty());
        suite.broken = (!is_complete).then(|| format!("minitest {} without completing its tests", finished.ending));
        Ok(suite)
    }

    fn collect(&self, session: &Session<'_>) -> Result<Collection> {
        let runner = runner(session);
        let files = runner.all_relative(&layout(session.tree, session.project)?.test_files(session.tree)?);
        let names = session.scratch_dir().join("names");
        fs::write(&names, "").cannot(|| "prepare a file for results".into())?;
        let is_wired = self.is_wired(session.tree, session.project, "")?;
        let finished = runner.execute(&arguments(session, &files, is_wired)?, "")?;
        let names = fs::read(names).cannot(|| "read the results".into())?;
        Ok(Collection::listed(String::from_utf8_lossy(&names).lines().map(str::to_owned), &finished))
    }

    fn uncovered(&self, session: &Session<'_>, files: Option<&[String]>) -> Result<Collection> {
        let (runner, all) = (runner(session), layout(session.tree, session.project)?.test_files(session.tree)?);
        runner.list_uncovered(&arguments(session, &runner.all_relative(files.unwrap_or(&all)), true)?)
    }

    fn versions(&self, session: &Session<'_>) -> Result<Vec<Version>> {
        runner(session).version(&["-e", "require 'minitest'; puts Minitest::VERSION"], "minitest", "5.11")
    }

    fn adapter_data(&self, tree: &Tree, project: &str, tests: &[LockedTest]) -> Result<serde_json::Value> {
        sites::by_id(tree, &*layout(tree, project)?, tests)
    }

    fn plain_run(&self, tree: &Tree, project: &str, tests: &[LockedTest], folder: &Path) -> Result<PlainRun> {
        Ok(Evidence::read(tree, &*layout(tree, project)?, tests, folder)?.plain_run())
    }
}

impl Authoring for Minitest {
    fn test_path(&self, tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String> {
        let layout = layout(tree, project)?;
        let own = std::iter::once(paths::join(&layout.root, "adversarial"))
            .chain(layout.patterns.iter().map(|(dir, _)| dir.clone()));
        let dirs = wish.dir.map_or_else(|| own.collect(), |dir| vec![dir.to_owned()]);
        let stem = format!("{}_r{}", wish.slug, wish.round);
        let names = ["test", "spec"].map(|kind| [format!("{stem}_{kind}.rb"), format!("{kind}_{stem}.rb")]);
        super::first_that_runs(tree, &layout, &dirs, names.as_flattened())
    }

    fn test_guide(&self, tree: &Tree, project: &str) -> Result<String> {
        let layout = layout(tree, project)?;
        let on_load_path =
            |name: &&str| layout.load_path.iter().any(|dir| tree.is_file(&paths::join(dir, &format!("{name}.rb"))));
        let helper =
            ["test_helper", "helper", "spec_helper"].into_iter().find(on_load_path).unwrap_or("minitest/autorun");
        Ok(format!(
            "Write a minitest file with one class, whose name no other test class has. `lib` is on the load path. Keep \
             helpers and data inside the class. Do not reopen other classes, skip, or stub the code under test.\n\n\
             ```ruby\nrequire \"{helper}\"\nrequire \"fields\"\n\nclass EmptyLastFieldTest < Minitest::Test\n  \
             def test_keeps_an_empty_last_field\n    assert_equal [\"a\", \"\"], Fields.split(\"a,\")\n  end\nend\n```\n"
        ))
    }

    fn test_command(&self, session: &Session<'_>, file: Option<&str>) -> Result<String> {
        let (runner, layout) = (runner(session), layout(session.tree, session.project)?);
        let tasks = Rakefiles::load(session.tree, session.project)?.test_tasks();
        let Some(file) = file else {
            let program =
                if !tasks.exist && session.project_dir().join("bin/rails").is_file() { "bin/rails" } else { "rake" };
            return Ok(Runner { program, ..runner }.command_line(&["test".to_owned()]));
        };
        let folders = layout.load_path.iter().map(|lib| format!("-I{}", runner.relative(lib)));
        let preloads = layout.preloads.iter().map(|feature| format!("-r{feature}"));
        let words = folders.chain(preloads).chain(tasks.ruby_options).chain([session.argument(file)]);
        Ok(runner.command_line(&Vec::from_iter(words.chain(session.runner.args.iter().cloned()))))
    }
}
