//! Faults that a published library may mean to leave.

use super::target::{Target, assert_notes, slugs};
use crate::support::trials;
use cargo_forge::harden::lane::Attack;

const SOURCE: &str = include_str!("fixtures/suspected.rs");

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        a_suspect_is_locked_in_new_code_and_on_request,
        a_number_that_nothing_checked_is_a_suspect,
        every_suspect_is_listed_and_the_reach_stays_near_the_top,
        the_flag_and_the_config_both_lock_suspects,
        a_fix_cannot_turn_the_rest_of_a_bug_into_a_suspect,
    ]
}

fn a_suspect_is_locked_in_new_code_and_on_request() {
    let sure = [
        "initial_stays_in_bounds",
        "read_list_keeps_memory_bounded",
        "records_next_does_not_overflow",
        "resolve_does_not_overflow_the_stack",
        "tail_handles_multibyte_text",
        "version_stays_in_bounds",
    ];
    let mut target = Target::library("2021", SOURCE);
    target.publish();
    let has_all = |attack: &Attack| attack.notes.iter().any(|note| note.contains("5 not locked as only suspect"));
    let attack = target.attack_until(4, |attack| attack.hypotheses.len() >= sure.len() && has_all(attack));
    assert_eq!(slugs(&attack), sure);
    assert_notes(&attack, "no example calls it", r#"`let _ = subject::stem("#);
    assert_notes(&attack, "nest that deeply", "`depth` overflows the stack at src/lib.rs:");
    assert_notes(&attack, "trust a size", "`read_frame`");
    assert_notes(&attack, "may be a precondition", "`class`");
    assert_notes(&attack, "rely on this round trip", "`Level::from_str`");

    let line = 1 + SOURCE.lines().position(|line| line.contains("rsplit_once")).unwrap();
    target.changed = vec![("src/lib.rs".into(), line..=line)];
    let is_locked = |attack: &Attack| slugs(attack).contains(&"stem_does_not_panic");
    assert!(is_locked(&target.attack_until(1, is_locked)), "changed code is held to more");

    target.changed.clear();
    target.locks_suspects = true;
    let all = target.find(sure.len() + 5, 4);
    assert_eq!(all.hypotheses.len(), sure.len() + 5, "{:?}", slugs(&all));
    assert!(!all.notes.iter().any(|note| note.contains("suspect")), "{:#?}", all.notes);
}

fn a_number_that_nothing_checked_is_a_suspect() {
    let sure = [
        "checked_previous_does_not_overflow",
        "pager_pages_does_not_divide_by_zero",
        "ring_push_does_not_divide_by_zero",
        "share_label_does_not_divide_by_zero",
    ];
    let examples = "//! ```\n//! Sampler::skipping(0.1).bucket(7);\n//! Ring::with_capacity(4).push(1);\n\
        //! Pager::new(9).unwrap().pages();\n//! Share::of(4).label();\n//! ```\n";
    let mut target = Target::library("2021", &[examples, include_str!("fixtures/ranged.rs")].concat());
    target.publish();
    let has_all = |attack: &Attack| attack.notes.iter().any(|note| note.contains("5 not locked as only suspect"));
    let attack = target.attack_until(2, |attack| attack.hypotheses.len() >= sure.len() && has_all(attack));
    assert_eq!(slugs(&attack), sure);
    for calls in ["Sampler::skipping(1.0)", "Window::new(0)", "set_memory(1)", "checked_order(0)"] {
        assert_notes(&attack, "range of a number", calls);
    }
    assert_notes(&attack, "no example calls it", "`Tag::from_hex` cuts a character");

    target.locks_suspects = true;
    assert_eq!(target.find(sure.len() + 5, 2).hypotheses.len(), sure.len() + 5);
}

fn every_suspect_is_listed_and_the_reach_stays_near_the_top() {
    // Each line has a shape of its own, since copies of one line are one fault.
    let names = ["next", "next_back", "last", "max", "min", "position", "rposition", "find", "rfind"];
    let reader = |name: &str| {
        let test = if name.ends_with("position") || name.ends_with("find") { "|_| true" } else { "" };
        format!("pub fn {name}(text: &str) {{\n    text.bytes().{name}({test}).unwrap();\n}}\n")
    };
    let shown = "//! ```\n//! subject::name();\n//! ```\npub fn name() {}\n".to_owned();
    let target = Target::library("2021", &(shown + &names.map(reader).concat()));
    target.publish();
    let attack = target.attack_until(1, |attack| attack.notes[0].contains("9 not locked as only suspect"));
    names.iter().for_each(|name| assert_notes(&attack, "suspect:", &format!("`{name}` panics")));
    assert!(attack.notes[7].contains("called 10 of 10"), "{:#?}", attack.notes);
}

fn with_one_suspect() -> Target {
    let source = "//! ```\n//! subject::name();\n//! ```\npub fn name() {}\n\
        pub fn stem(path: &str) -> &str {\n    path.rsplit_once('.').unwrap().0\n}\n";
    Target::library("2021", source)
}

fn the_flag_and_the_config_both_lock_suspects() {
    let target = with_one_suspect();
    target.publish();
    let sandbox = &target.sandbox;
    sandbox.forge("init").exits(0);
    sandbox.write(".forge/config.toml", "[harden]\nrepeat = 1\n");
    sandbox.commit("Start");
    sandbox.forge("harden --budget 1").exits(0).says("suspect: `stem` panics").says("`--suspects` locks");
    let bugs = |options: &str| {
        let report = sandbox.forge(&format!("harden --budget 1 --format json {options}")).exits(1).json();
        Vec::from_iter(report["bugs"].as_array().unwrap().iter().map(|bug| bug["title"].clone()))
    };
    assert_eq!(bugs("--suspects"), ["`stem` panics"]);
    sandbox.write(".forge/config.toml", "[harden]\nrepeat = 1\nsuspects = true\n");
    sandbox.commit("Lock suspects");
    assert_eq!(bugs(""), ["`stem` panics"]);
}

fn a_fix_cannot_turn_the_rest_of_a_bug_into_a_suspect() {
    let mut target = with_one_suspect();
    target.sandbox.write("README.md", "```rust\nsubject::stem(\"a.rs\");\n```\n");
    target.publish();
    target.earlier = target.find(1, 1).hypotheses;
    assert_eq!(target.earlier[0].input, r#"let _ = subject::stem("a");"#);
    target.sandbox.write("README.md", "");
    target.sandbox.replace("src/lib.rs", "    path.", "    if path == \"a\" { return path; }\n    path.");
    target.changed = vec![("src/lib.rs".into(), 6..=6)];
    assert_eq!(slugs(&target.find(1, 1)), ["stem_does_not_panic_2"]);
}
