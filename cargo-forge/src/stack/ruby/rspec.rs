//! RSpec, which `.rspec` sets up.

use super::evidence::Evidence;
use super::runner::Runner;
use super::{detect, options, rspec_report, shims, sites};
use crate::error::Result;
use crate::files::Edit;
use crate::paths;
use crate::seal::ruby::{Dialect, Layout};
use crate::seal::{Language, Part, PartKind};
use crate::stack::{self, Authoring, Collection, LockedTest, PlainRun, Run, Session, Setup, Suite, TestWish, Version};
use crate::tree::Tree;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

pub struct RSpec;

fn shim(project: &str) -> String {
    let feature = shims::feature(project, "rspec_guard");
    if project.is_empty() { format!("./{feature}") } else { feature }
}

fn layout(tree: &Tree, project: &str) -> Result<Arc<Layout>> {
    tree.memo(&format!("rspec\0{project}"), |tree| {
        let settings = options::read(tree, project)?;
        let values = |name: &'static str| {
            settings.iter().filter(move |setting| setting.name == name).map(|setting| setting.value.as_str())
        };
        let folder = values("--default-path").next_back().unwrap_or("spec");
        let root = paths::join(project, folder);
        let patterns = |globs: &str| -> Vec<(String, String)> {
            let globs: Vec<&str> =
                if globs.contains('{') { vec![globs] } else { globs.split(',').map(str::trim).collect() };
            let base = |glob: &str| {
                if paths::below(folder, glob.trim_start_matches("./")).is_some() { project } else { &root }
            };
            globs.into_iter().filter(|glob| !glob.is_empty()).map(|glob| Layout::pattern(base(glob), glob)).collect()
        };
        let formatters = values("--format").filter(|name| name.starts_with(char::is_uppercase)).map(Layout::feature_of);
        let included = values("-I").flat_map(|folders| folders.split(':')).map(|folder| paths::join(project, folder));
        Ok(Layout {
            dialect: Dialect::RSpec,
            project: project.to_owned(),
            load_path: [root.clone(), paths::join(project, "lib")].into_iter().chain(included).collect(),
            preloads: values("--require")
                .filter(|feature| !feature.contains(shims::DIR))
                .map(str::to_owned)
                .chain(formatters)
                .collect(),
            patterns: patterns(values("--pattern").next_back().unwrap_or("**/*_spec.rb")),
            excluded: patterns(values("--exclude-pattern").next_back().unwrap_or("")),
            tag_filters: values("--tag").map(str::to_owned).collect(),
            root,
        })
    })
}

/// Test code is sealed and gems are outside the project, so both may be required. The implementation may not.
fn is_free_to_require(tree: &Tree, layout: &Layout, feature: &str) -> Result<bool> {
    if feature.starts_with(['.', '/']) {
        return layout.is_test_side(tree, &paths::join(&layout.project, feature));
    }
    Ok(!tree.is_file(&paths::join(&layout.project, &format!("lib/{}.rb", feature.trim_end_matches(".rb")))))
}

fn runner<'a>(session: &'a Session<'a>) -> Runner<'a> {
    Runner { session, program: "rspec", env: &[] }
}

fn arguments(session: &Session<'_>, more: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Vec<OsString>> {
    // Naming the option file keeps out ~/.rspec, and a .rspec-local that is not sealed.
    let only_shared = options::files(session.tree, session.project)?.len() == 1;
    let option_file = if only_shared { &["--options", ".rspec"][..] } else { &[] };
    let own = [option_file, &["--no-fail-fast", "--no-color", "--format", "progress"]].concat();
    let words = own.into_iter().chain(session.runner.args.iter().map(String::as_str));
    Ok(words.map(OsString::from).chain(more.into_iter().map(Into::into)).collect())
}

impl Setup for RSpec {
    fn name(&self) -> &'static str {
        "rspec"
    }

    fn detect(&self, tree: &Tree, files: &[String]) -> Result<Vec<String>> {
        Ok(detect::rspec_projects(tree, files))
    }

    fn claims(&self, tree: &Tree, project: &str, file: &str) -> Result<bool> {
        Ok(file.ends_with(".rb") && layout(tree, project)?.runs(tree, file)?)
    }

    fn language(&self, tree: &Tree, project: &str) -> Result<Box<dyn Language>> {
        Ok(Box::new(Layout::clone(&*layout(tree, project)?)))
    }

    fn settings(&self, tree: &Tree, project: &str) -> Result<Vec<Arc<Part>>> {
        let settings = options::read(tree, project)?;
        let layout = layout(tree, project)?;
        let mut parts = Vec::new();
        for setting in settings.iter().filter(|setting| !setting.is_harmless()) {
            let is_list = ["--require", "-I", "--tag"].contains(&setting.name.as_str());
            let name = if is_list { format!("{} {}", setting.name, setting.value) } else { setting.name.clone() };
            let part = Part::fact(PartKind::Setting, &setting.file, name, &*setting.value);
            let is_import = setting.name == "--require" && is_free_to_require(tree, &layout, &setting.value)?;
            parts.push(if is_import { part.free_to_add() } else { part });
        }
        super::settings(tree, &layout, parts)
    }

    fn wire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        let mut edits = shims::write(tree);
        if !self.is_wired(tree, project, "")? {
            let line = format!("--require {}", shim(project));
            edits.push(shims::add_line(tree, &paths::join(project, ".rspec"), &line)?);
        }
        Ok(edits)
    }

    fn unwire(&self, tree: &Tree, project: &str) -> Result<Vec<Edit>> {
        Ok(shims::remove_line(tree, &paths::join(project, ".rspec"))?.into_iter().collect())
    }

    fn is_wired(&self, tree: &Tree, project: &str, _file: &str) -> Result<bool> {
        Ok(options::read(tree, project)?
            .iter()
            .any(|setting| setting.name == "--require" && setting.value == shim(project)))
    }
}

impl stack::Runner for RSpec {
    fn run(&self, session: &Session<'_>) -> Result<Run> {
        let runner = runner(session);
        runner.run_locked(&*layout(session.tree, session.project)?, &arguments(session, runner.locked_files())?)
    }

    fn run_suite(&self, session: &Session<'_>) -> Result<Suite> {
        let report = session.scratch_dir().join("report.json");
        let to_report = ["--format".as_ref(), "json".as_ref(), "--out".as_ref(), report.as_os_str()];
        let finished = runner(session).execute(&arguments(session, to_report)?, "")?;
        Ok(rspec_report::read(&report, session.project, &finished))
    }

    fn collect(&self, session: &Session<'_>) -> Result<Collection> {
        let report = session.scratch_dir().join("report.json");
        let words = ["--dry-run".as_ref(), "--format".as_ref(), "json".as_ref(), "--out".as_ref(), report.as_os_str()];
        let finished = runner(session).execute(&words.map(OsString::from), "")?;
        Ok(Collection::listed(rspec_report::read(&report, session.project, &finished).passed, &finished))
    }

    fn uncovered(&self, session: &Session<'_>, files: Option<&[String]>) -> Result<Collection> {
        let runner = runner(session);
        runner.list_uncovered(&arguments(session, runner.all_relative(files.unwrap_or_default()))?)
    }

    fn versions(&self, session: &Session<'_>) -> Result<Vec<Version>> {
        runner(session).version(&["--version"], "rspec", "3.9")
    }

    fn adapter_data(&self, tree: &Tree, project: &str, tests: &[LockedTest]) -> Result<serde_json::Value> {
        sites::by_id(tree, &*layout(tree, project)?, tests)
    }

    fn plain_run(&self, tree: &Tree, project: &str, tests: &[LockedTest], folder: &Path) -> Result<PlainRun> {
        Ok(Evidence::read(tree, &*layout(tree, project)?, tests, folder)?.plain_run())
    }
}

impl Authoring for RSpec {
    fn test_path(&self, tree: &Tree, project: &str, wish: &TestWish<'_>) -> Result<String> {
        let layout = layout(tree, project)?;
        let dirs = wish.dir.map_or_else(
            || vec![paths::join(&layout.root, "adversarial"), layout.root.clone()],
            |dir| vec![dir.to_owned()],
        );
        let names = ["spec", "test"].map(|kind| format!("{}_r{}_{kind}.rb", wish.slug, wish.round));
        super::first_that_runs(tree, &layout, &dirs, &names)
    }

    fn test_guide(&self, tree: &Tree, project: &str) -> Result<String> {
        let root = &layout(tree, project)?.root;
        let helper = ["rails_helper", "spec_helper"]
            .into_iter()
            .find(|name| tree.is_file(&paths::join(root, &format!("{name}.rb"))));
        let requires = helper.map_or(String::new(), |helper| format!("require \"{helper}\"\n"));
        Ok(format!(
            "Write an RSpec file. `lib` is on the load path. Give each example a description, and keep helpers and data \
             in `let` inside the group. Do not configure RSpec, define constants, skip, or stub the code under test.\n\n\
             ```ruby\n{requires}require \"fields\"\n\nRSpec.describe Fields do\n  it \"keeps an empty last field\" do\n    \
             expect(Fields.split(\"a,\")).to eq([\"a\", \"\"])\n  end\nend\n```\n"
        ))
    }

    fn test_command(&self, session: &Session<'_>, file: Option<&str>) -> Result<String> {
        let arguments = session.runner.args.iter().cloned().chain(file.map(|file| session.argument(file)));
        Ok(runner(session).command_line(&Vec::from_iter(arguments)))
    }
}
