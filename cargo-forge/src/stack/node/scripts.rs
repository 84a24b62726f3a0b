//! What `npm test` does: the scripts that it reaches, and how they start the runner.

use super::options::{self, Argument};
use super::shell::{Command, Word, assignment, quoted, split};
use crate::error::Result;
use crate::paths;
use crate::seal::among;
use crate::seal::javascript::{Runner, json};
use crate::tree::Tree;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

const CHECKERS: &str = "eslint oxlint prettier biome xo standard jshint tslint stylelint markdownlint tsd publint knip";
const COVERAGE_TOOLS: &str = "c8 nyc";
/// Words that only find the program which follows them.
const LAUNCHERS: &str = "npx pnpx bunx npm pnpm yarn exec run cross-env env --";
/// With these, a package manager runs the script of another package.
const ELSEWHERE_FLAGS: &str = "-r --recursive --filter -F -w --workspace --workspaces -ws --prefix -C";

/// One way in which a script starts the runner.
#[derive(Debug, Clone, Default)]
pub struct Invocation {
    pub env: Vec<(String, String)>,
    /// The command that the runner is handed to, such as `node --expose-gc`.
    pub wrapper: Vec<String>,
    pub arguments: Vec<Argument>,
    /// The script, and the offset in it at which flags can be added.
    pub place: Option<(String, usize)>,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Never empty: without a script, the runner is started bare.
    pub invocations: Vec<Invocation>,
    /// The commands that come before the runner, such as a build.
    pub preparation: Vec<String>,
    /// Each script that is reached, without what is harmless in it.
    pub scripts: BTreeMap<String, String>,
}

impl Plan {
    pub fn of(tree: &Tree, runner: Runner, project: &str) -> Result<Arc<Self>> {
        tree.memo(&format!("{runner:?}\0{project}"), |tree| {
            let scripts = &json::read(tree, &paths::join(project, "package.json"))?["scripts"];
            let read = |entry: &str| {
                let mut plan = Self::default();
                plan.read(runner, scripts, entry);
                plan
            };
            let mut plan = read("test");
            if plan.invocations.is_empty() {
                let mut names: Vec<&String> = scripts.as_object().into_iter().flatten().map(|(name, _)| name).collect();
                names.sort_by_key(|name| {
                    (name.contains("watch") || name.contains("bench"), !name.contains("test"), name.len(), *name)
                });
                plan = names.iter().map(|name| read(name)).find(|plan| !plan.invocations.is_empty()).unwrap_or(plan);
            }
            if plan.invocations.is_empty() {
                (plan.invocations, plan.preparation) = (vec![Invocation::default()], Vec::new());
            }
            Ok(plan)
        })
    }

    pub fn has_script(&self) -> bool {
        self.invocations[0].place.is_some()
    }

    /// Reads a script with its `pre` and `post` scripts, and says whether any of them does more than check style.
    fn read(&mut self, runner: Runner, scripts: &Value, name: &str) -> bool {
        let mut matters = false;
        for name in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
            let Some(script) = scripts[&name].as_str() else { continue };
            if self.scripts.contains_key(&name) {
                matters = true;
                continue;
            }
            self.scripts.insert(name.clone(), String::new());
            let commands = split(script);
            let is_chain = commands.iter().all(|command| matches!(command.operator, "&&" | ""));
            let mut kept = Vec::new();
            for command in &commands {
                match self.command(runner, scripts, &name, command, is_chain.then(|| &script[command.range.clone()])) {
                    Some(text) if is_chain => kept.push(text),
                    None if is_chain => {}
                    text => kept.push(format!(
                        "{} {}",
                        text.as_deref().unwrap_or(&script[command.range.clone()]),
                        command.operator
                    )),
                }
            }
            matters |= !kept.is_empty();
            match kept.is_empty() {
                true => self.scripts.remove(&name),
                false => self.scripts.insert(name, kept.join(if is_chain { " && " } else { " " })),
            };
        }
        matters
    }

    /// The command as it is sealed; `None` if it is harmless. `source` is given where it can be run by itself.
    fn command(
        &mut self,
        runner: Runner,
        scripts: &Value,
        script: &str,
        command: &Command<'_>,
        source: Option<&str>,
    ) -> Option<String> {
        let words: Vec<&str> = command.words.iter().map(|word| word.text.as_str()).collect();
        let called = called_scripts(scripts, &words);
        if !called.is_empty() {
            let before = self.invocations.len();
            let matters = called.iter().filter(|name| self.read(runner, scripts, name)).count() > 0;
            let passed: Vec<String> =
                words.iter().skip_while(|word| **word != "--").map(|word| (*word).to_owned()).collect();
            for invocation in &mut self.invocations[before..] {
                invocation.arguments.extend(options::parse(runner, &passed));
                invocation.env.extend(words.iter().filter_map(|word| assignment(word)));
            }
            return matters.then(|| quoted(words));
        }
        if let Some(invocation) = invocation(runner, script, &command.words) {
            let env = invocation.env.iter().map(|(name, value)| format!("{name}={value}"));
            let significant =
                options::significant(runner, &invocation.arguments).flat_map(|argument| argument.words.clone());
            let sealed: Vec<String> =
                env.chain(invocation.wrapper.clone()).chain([runner.program().to_owned()]).chain(significant).collect();
            self.invocations.push(invocation);
            return Some(quoted(sealed.iter().map(String::as_str)));
        }
        let program = words.iter().find(|word| !among(LAUNCHERS, word)).copied().unwrap_or("");
        let only_checks = among(CHECKERS, program) || program.ends_with("tsc") && words.contains(&"--noEmit");
        if only_checks && !words.iter().any(|word| word.contains("$(") || word.contains(['`', '>'])) {
            return None;
        }
        let is_other_runner = Runner::ALL.iter().any(|other| invocation(*other, script, &command.words).is_some());
        self.preparation.extend(source.filter(|_| self.invocations.is_empty() && !is_other_runner).map(str::to_owned));
        Some(quoted(words))
    }
}

/// The scripts that a command runs through a package manager or npm-run-all.
fn called_scripts(scripts: &Value, words: &[&str]) -> Vec<String> {
    let Some(at) = words.iter().position(|word| among("npm pnpm yarn bun run-s run-p npm-run-all", word)) else {
        return Vec::new();
    };
    let rest = &words[at + 1..];
    if rest.iter().any(|word| among(ELSEWHERE_FLAGS, word.split('=').next().unwrap_or(""))) {
        return Vec::new();
    }
    let names = rest.iter().filter(|word| !word.starts_with('-') && !matches!(**word, "run" | "run-script"));
    let known = || scripts.as_object().into_iter().flatten().map(|(name, _)| name);
    let meant = |word: &&str| -> Vec<String> {
        known()
            .filter(|name| word.strip_suffix('*').map_or(name == word, |start| name.starts_with(start)))
            .cloned()
            .collect()
    };
    let runs_many = among("run-s run-p npm-run-all", words[at]);
    names.take(if runs_many { usize::MAX } else { 1 }).flat_map(meant).collect()
}

fn invocation(runner: Runner, script: &str, words: &[Word]) -> Option<Invocation> {
    let texts: Vec<String> = words.iter().map(|word| word.text.clone()).collect();
    let is_program = |word: &String| {
        let name = paths::file_name(word).trim_start_matches('_');
        let is_installed = !word.contains('/') || word.contains("node_modules/");
        is_installed
            && (name == runner.program() || word.contains('/') && name.split('.').next() == Some(runner.program()))
            || runner == Runner::NodeTest && word == "tsx"
    };
    let at = texts.iter().position(is_program)?;
    let flags_from = match runner {
        Runner::NodeTest => texts.iter().position(|word| word == "--test")?,
        Runner::Vitest if texts.get(at + 1).is_some_and(|word| among("bench list init typecheck", word)) => {
            return None;
        }
        Runner::Mocha => at,
        // jest's list options would swallow the words after them.
        _ => texts.len() - 1,
    };
    let before = texts[..at].iter().take_while(|word| !among(COVERAGE_TOOLS, word));
    let mut wrapper: Vec<String> =
        before.filter(|word| assignment(word).is_none()).skip_while(|word| among(LAUNCHERS, word)).cloned().collect();
    if wrapper.first().is_some_and(|word| among("echo rm rimraf cd", word) || among(CHECKERS, word)) {
        return None;
    }
    wrapper.extend((texts[at] == "tsx").then(|| texts[at].clone()));
    Some(Invocation {
        env: texts[..at].iter().filter_map(|word| assignment(word)).collect(),
        wrapper,
        arguments: options::parse(runner, &texts[at + 1..]),
        place: Some((script.to_owned(), words[flags_from].end)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(scripts: Value) -> Plan {
        let mut plan = Plan::default();
        plan.read(Runner::Jest, &scripts, "test");
        plan
    }

    fn sealed(test: &str) -> String {
        plan(serde_json::json!({ "test": test, "lint": "eslint ." })).scripts["test"].clone()
    }

    #[test]
    fn linters_coverage_and_launchers_leave_the_seal_alone() {
        for script in ["npm run lint && jest --coverage", "tsc --noEmit && npx jest", "c8 -r text jest -i"] {
            assert_eq!(sealed(script), "jest", "{script}");
        }
    }

    #[test]
    fn whatever_can_hide_a_failure_changes_the_seal() {
        for script in [
            "jest || true",
            "jest; exit 0",
            "jest | cat",
            "jest &",
            "eslint . || jest",
            "A=1 jest",
            "echo jest",
            "jest 'a",
        ] {
            assert_ne!(sealed(script), "jest", "{script}");
        }
    }

    #[test]
    fn nested_scripts_give_the_build_step_and_the_runner() {
        let plan = plan(serde_json::json!({
            "pretest": "tsc -p .", "test": "npm run unit -- --ci && npm test", "unit": "cross-env TZ=UTC node --expose-gc node_modules/.bin/jest"
        }));
        assert_eq!(plan.preparation, ["tsc -p ."]);
        let [invocation] = &plan.invocations[..] else { panic!("{plan:?}") };
        assert_eq!(invocation.wrapper, ["node", "--expose-gc"]);
        assert_eq!(invocation.env, [("TZ".to_owned(), "UTC".to_owned())]);
        assert_eq!(invocation.arguments[0].name, "ci");
    }
}
