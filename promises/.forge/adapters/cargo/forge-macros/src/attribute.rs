//! `#[adversarial]` judges the source file, not the tokens that it is handed: other macros may have rewritten those.

use crate::expand::{self, Function};
use crate::repository::{File, Repository};
use crate::{check, manifest, report};
use forge_lock::rust::{Attribute, Binding, Item, ItemKind, Space};
use forge_lock::store::{record_prefix, PartKind};
use proc_macro::{Span, TokenStream};
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

thread_local! {
    /// Lasts for one compilation, since editors never get this far.
    static FILES: RefCell<Vec<(PathBuf, Option<Judged>)>> = RefCell::default();
}

/// What the store says about the tests of one file.
struct Judged {
    file: Rc<File>,
    /// How the receipts of the file's tests begin.
    label: String,
    locked: HashMap<String, Verdict>,
    /// For the first test to carry: errors about the whole file, and what the verdicts depend on.
    errors: Vec<String>,
    dependencies: String,
}

#[derive(Default)]
struct Verdict {
    error: Option<String>,
    is_known_failure: bool,
    /// Standard assertions to import into the body, where a macro from another file might have displaced them.
    assertions: Vec<String>,
}

pub fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let Some(mut function) = Function::parse(item.clone()) else {
        return [expand::error("#[adversarial] goes on a test function", Span::call_site()), item]
            .into_iter()
            .collect();
    };
    if let Some(argument) = arguments.into_iter().next() {
        function.errors.push(("#[adversarial] takes no arguments".to_owned(), argument.span()));
    }
    let Some(path) = crate::calling_file() else { return function.unguarded() };
    FILES.with_borrow_mut(|files| {
        // A file's tests come one after another, so the search ends at once.
        let at = files.iter().rposition(|(known, _)| known.as_os_str() == path.as_os_str()).unwrap_or_else(|| {
            files.push((path.clone(), Judged::read(&path)));
            files.len() - 1
        });
        match &mut files[at].1 {
            Some(judged) => judged.apply(function),
            None => function.unguarded(),
        }
    })
}

impl Judged {
    fn read(path: &Path) -> Option<Self> {
        let (mut repository, path) = Repository::around(path)?;
        let file = repository.file(&path)?;
        let label = format!("{} {path}::", file.digest.prefix(16));
        let mut judged = Self { file, label, locked: HashMap::new(), errors: Vec::new(), dependencies: String::new() };
        match judged.consult(&mut repository, &path) {
            Ok(()) => judged.warn_of_unlocked(&path),
            Err(damage) => judged.errors.push(damage),
        }
        judged.dependencies = repository.dependencies();
        Some(judged)
    }

    fn consult(&mut self, repository: &mut Repository, path: &str) -> Result<(), String> {
        let records = repository.locks(&record_prefix(path))?;
        for locks in records.iter().filter(|locks| locks.record.file == path) {
            let is_untouched = check::is_untouched(repository, &locks.record);
            for lock in &locks.record.locks {
                let verdict = self.locked.entry(lock.name.clone()).or_default();
                verdict.is_known_failure |= locks.known_failures.contains(&lock.name);
                let module = lock.name.rsplit_once("::").map_or("", |(module, _)| module);
                if !is_untouched {
                    let parts =
                        locks.record.parts_of(lock).filter(|part| part.kind == PartKind::Binding && part.file == path);
                    let bindings = parts.filter_map(|part| Binding::parse(&part.name));
                    verdict.assertions =
                        bindings.filter(|it| is_std_assertion(it, module)).map(|it| it.name.to_owned()).collect();
                }
            }
            for (test, breach) in check::breaches(repository, locks) {
                let message = report::message(path, &test, &breach);
                match breach.is_gone {
                    true => self.errors.push(message),
                    false => self.locked.entry(test).or_default().error = Some(message),
                }
            }
            let guard = manifest::missing_guard(repository, &locks.record.project);
            self.errors.extend(guard.filter(|message| !self.errors.contains(message)));
        }
        Ok(())
    }

    /// A lint would fail builds that deny warnings, so this goes straight to the compiler's output.
    fn warn_of_unlocked(&self, path: &str) {
        let Ok(source) = self.file.source() else { return };
        let mut unlocked =
            source.items.iter().filter(|item| item.has("adversarial") && !self.locked.contains_key(&item.path()));
        if let Some(first) = unlocked.next() {
            let others = match unlocked.count() {
                0 => "is".to_owned(),
                count => format!("and {count} more in this file are"),
            };
            let (name, line) = (first.path(), source.line(first));
            eprintln!("warning: #[adversarial] test `{name}` {others} not locked yet\n --> {path}:{line}\n  = help: run `cargo forge lock`\n");
        }
    }

    fn apply(&mut self, mut function: Function) -> TokenStream {
        let (site, name) = (Span::call_site(), function.name);
        let source = self.file.source().ok();
        let is_marked = |item: &&Item| item.kind == ItemKind::Function && item.has("adversarial");
        let Some((source, item)) =
            source.zip(source.and_then(|source| source.item_at(site.line(), site.column())).filter(is_marked))
        else {
            let message = "#[adversarial] cannot lock a test that a macro writes, or one inside a function\n\
                           help: write the test as a function of a module, or mark this one #[test]";
            function.errors.push((message.to_owned(), site));
            return function.unguarded();
        };
        let test = item.path();
        let mut prelude = std::mem::take(&mut self.dependencies);
        function.errors.extend(self.errors.drain(..).map(|message| (message, site)));
        if let Some(verdict) = self.locked.get_mut(&test) {
            function.errors.extend(verdict.error.take().map(|message| (message, name)));
            function.is_ignored = verdict.is_known_failure && !item.has("ignore");
            let has_own = || item.tokens.clone().any(|at| matches!(source.at(at), "use" | "macro_rules"));
            if !verdict.assertions.is_empty() && !has_own() {
                prelude += &format!("#[allow(unused_imports)] use ::core::{{{}}};", verdict.assertions.join(","));
            }
        }
        function.needs_test = !item.attributes.iter().any(Attribute::makes_a_test);
        function.guarded(&prelude, &[&self.label, test.as_str()].concat(), item.has("should_panic"))
    }
}

fn is_std_assertion(binding: &Binding<'_>, module: &str) -> bool {
    (binding.module, binding.space, binding.target) == (module, Space::Macro, Binding::PRELUDE)
        && matches!(binding.name, "assert" | "assert_eq" | "assert_ne")
}
