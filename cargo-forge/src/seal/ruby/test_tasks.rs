//! The settings of `Rake::TestTask` and `Minitest::TestTask`.

use crate::seal::core::{Kind, Node};
use crate::tree::compile_glob;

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

impl TestTasks {
    /// The features that Ruby's options and the prelude require.
    pub fn preloads(&self) -> Vec<String> {
        let joined = self.ruby_options.iter().filter_map(|option| option.strip_prefix("-r"));
        let spaced = self.ruby_options.windows(2).filter(|pair| pair[0] == "-r").map(|pair| pair[1].as_str());
        let quoted = self.prelude.iter().flat_map(|code| code.split(['"', '\'']).skip(1).step_by(2));
        joined.filter(|feature| !feature.is_empty()).chain(spaced).chain(quoted).map(str::to_owned).collect()
    }

    pub(super) fn add(&mut self, task: &Node) {
        let is_rake = task.origin().constant_path().first() == Some(&"Rake");
        let default_libs: &[&str] = if is_rake { &["lib"] } else { &["lib", "test", "."] };
        self.exist = true;
        self.libs.extend(default_libs.iter().map(|lib| (*lib).to_owned()));
        let (mut has_files, mut patterns) = (false, Vec::new());
        for statement in task.body() {
            let (texts, excluded) = strings_in(statement);
            if sets(statement, &["libs"]) {
                self.libs.extend(texts);
            } else if sets(statement, &["pattern", "test_files", "test_globs"]) {
                has_files = true;
                let is_glob = |text: &String| compile_glob(text).is_ok();
                let included = texts.into_iter().filter(|text| text.ends_with(".rb") && !excluded.contains(text));
                patterns.extend(included.filter(is_glob));
                self.excluded.extend(excluded.into_iter().filter(is_glob));
            } else if sets(statement, &["ruby_opts"]) {
                self.ruby_options.extend(texts.iter().filter_map(|text| shlex::split(text)).flatten());
            } else if sets(statement, &["test_prelude"]) {
                self.prelude.extend(texts);
            }
        }
        if patterns.is_empty() {
            let default = if is_rake && !has_files { "test/test*.rb" } else { "test/**/{test_*,*_test}.rb" };
            patterns.push(default.to_owned());
        }
        self.patterns.extend(patterns);
    }
}

/// Whether `statement` sets one of `fields` of the task.
fn sets(statement: &Node, fields: &[&str]) -> bool {
    statement.any(&|node| node.calls(fields) && node.receiver().is_some_and(|task| task.kind == Kind::Name))
}

/// The plain strings in `statement`, and those that it gives to `exclude`.
fn strings_in(statement: &Node) -> (Vec<String>, Vec<String>) {
    let (mut texts, mut excluded) = (Vec::new(), Vec::new());
    statement.visit(&mut |node| {
        if node.kind == Kind::Text {
            texts.push(node.text.clone());
        } else if node.calls(&["exclude"]) {
            excluded.extend(node.arguments().iter().filter_map(Node::literal).map(str::to_owned));
        }
        node.kind != Kind::Template
    });
    (texts, excluded)
}
