//! Puts the tests of one module's bugs into one file, since cargo links a program for each file.

use super::finding::Draft;
use super::write::{self, File, Guard};
use crate::harden::lane::{Hypothesis, Layout};
use crate::paths;
use std::collections::BTreeMap;

/// Each of `found` comes with the drafts of its tests.
pub fn grouped(mut found: Vec<(Hypothesis, Vec<Draft<'_>>)>) -> Vec<Hypothesis> {
    let mut modules: BTreeMap<(String, bool), Vec<usize>> = BTreeMap::new();
    // The cap on memory holds for a whole program, so such a test stays alone.
    for (at, (_, drafts)) in found.iter().enumerate().filter(|(_, (_, drafts))| drafts[0].guard != Guard::Memory) {
        let needs_features = drafts.iter().any(|draft| draft.needs_features);
        modules.entry((module_name(&drafts[0]), needs_features)).or_default().push(at);
    }
    for ((module, needs_features), members) in modules {
        let mut file = File::default();
        for at in &members {
            let (hypothesis, drafts) = &mut found[*at];
            hypothesis.layout.tests = Draft::add_all(&mut file, &hypothesis.slug, &*drafts);
        }
        let text = file.adversarial(found[members[0]].1[0].case.subject.package);
        let name = if needs_features { format!("{module}_with_features") } else { module };
        for at in members {
            let layout = &mut found[at].0.layout;
            *layout = Layout { module: Some((name.clone(), text.clone())), ..std::mem::take(layout) };
        }
    }
    found.into_iter().map(|(hypothesis, _)| hypothesis).collect()
}

fn module_name(draft: &Draft<'_>) -> String {
    let (package, file) = (draft.case.subject.package, &draft.case.site().file);
    let path = paths::below(&package.dir, file).unwrap_or(file).trim_start_matches("src/").trim_end_matches(".rs");
    write::snake_case(if path == "lib" { &package.library } else { path.trim_end_matches("/mod") })
}
