//! Faults that a library may mean to leave, which are leads unless `--suspects` is given.

use super::target::{Target, harden, lead, slugs};
use crate::support::trials;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        each_kind_of_suspect_is_a_lead_and_is_locked_on_request,
        the_flag_and_the_config_both_lock_suspects,
        a_fix_cannot_turn_the_rest_of_a_bug_into_a_suspect,
    ]
}

fn each_kind_of_suspect_is_a_lead_and_is_locked_on_request() {
    let findings = [
        "checked_previous_does_not_overflow",
        "initial_stays_in_bounds",
        "pager_pages_does_not_divide_by_zero",
        "read_list_keeps_memory_bounded",
        "records_next_does_not_overflow",
        "resolve_does_not_overflow_the_stack",
        "ring_push_does_not_divide_by_zero",
        "tail_handles_multibyte_text",
        "version_stays_in_bounds",
    ];
    let suspects = [
        ("stem", "no example calls it"),
        ("depth", "nest that deeply"),
        ("read_frame", "trust a size"),
        ("class", "may be a precondition"),
        ("Level::from_str", "rely on this round trip"),
        ("escape", "rely on this round trip"),
        ("Window::last", "range of a number"),
        ("Packer::blocks", "range of a number"),
        ("checked_order", "range of a number"),
    ];
    let source = include_str!("fixtures/suspected.rs");
    let mut target = Target::library("2021", source);
    let attack = target.expect(&findings, &suspects);
    for (function, _) in suspects {
        assert!(lead(&attack, function).is_some_and(|it| it.is_suspect && it.rank == 1), "{function}");
    }

    // A round locks twelve, and the rest wait as leads.
    target.locks_suspects = true;
    let all = findings.len() + suspects.len();
    let attack = target.attack_until(2, |attack| attack.hypotheses.len() + attack.leads.len() >= all);
    assert_eq!((attack.hypotheses.len(), attack.leads.len()), (12, all - 12), "{:#?}", attack.leads);
    assert!(attack.leads.iter().all(|it| it.reason.contains("worse findings come first") && !it.is_suspect));
}

fn with_one_suspect() -> Target {
    let source = "//! ```\n//! subject::name();\n//! ```\npub fn name() {}\n\
        pub fn stem(path: &str) -> &str {\n    path.rsplit_once('.').unwrap().0\n}\n";
    Target::library("2021", source)
}

fn the_flag_and_the_config_both_lock_suspects() {
    let sandbox = &with_one_suspect().sandbox;
    sandbox.forge("init").exits(0);
    sandbox.write(".forge/config.toml", "[harden]\nrepeat = 1\n");
    sandbox.commit("Start");
    harden(sandbox, "--budget 1").exits(0).says("Lead: `stem` panics").says("`--suspects` locks");
    let bugs = |options: &str| {
        let report = harden(sandbox, &format!("--budget 1 --format json {options}")).exits(1).json();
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
    target.earlier = target.find(1, 1).hypotheses;
    assert_eq!(target.earlier[0].input, r#"let _ = subject::stem("a");"#);
    target.sandbox.write("README.md", "");
    target.sandbox.replace("src/lib.rs", "    path.", "    if path == \"a\" { return path; }\n    path.");
    target.changed = vec![("src/lib.rs".into(), 6..=6)];
    assert_eq!(slugs(&target.find(1, 1)), ["stem_does_not_panic_2"]);
}
