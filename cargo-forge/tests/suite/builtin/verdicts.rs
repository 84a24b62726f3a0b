//! Which failures are locked, which are leads, and which count as one.

use super::target::{Target, assert_notes, lead};
use crate::support::trials;
use cargo_forge::internals::harden::lane::{Hypothesis, Lead};
use cargo_forge::internals::severity::Severity;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        every_shape_of_api_is_reached,
        a_failure_is_locked_unless_a_rule_makes_it_a_lead,
        failures_that_one_change_would_mend_are_one_finding,
    ]
}

fn every_shape_of_api_is_reached() {
    let target = Target::library("2018", include_str!("fixtures/shapes.rs"));
    let expected = [
        "checksum_try_from_does_not_divide_by_zero",
        "codec_value_of_does_not_overflow",
        "colour_handles_multibyte_text",
        "keys_does_not_panic",
        "layout_room_does_not_overflow",
        "mean_does_not_divide_by_zero",
        "parse_header_stays_in_bounds",
        "pattern_after_wildcard_stays_in_bounds",
        "read_tag_does_not_panic",
        "ring_push_stays_in_bounds",
        "str_initial_handles_multibyte_text",
        "tally_rank_stays_in_bounds",
    ];
    let attack = target.expect(&expected, &[]);
    let found = |index: usize| attack.hypotheses.iter().find(|found| found.slug == expected[index]).unwrap();
    assert_eq!([found(6).severity, found(9).severity], [Severity::High, Severity::Medium]);
    assert!(found(11).input.starts_with("let tally = Tally::new();"), "it needs no `mut`: {}", found(11).input);
    assert_eq!(attack.leads, []);
    let with_effects = if cfg!(target_arch = "x86_64") { 4 } else { 3 };
    assert_notes(&attack, &format!("{with_effects} not called, may touch files"), "`is_present`");
    assert_notes(&attack, "unsafe", "`forbidden`");
    assert_notes(&attack, "did not compile", "`uncallable`");
    assert_notes(&attack, "did not compile", "`single_bit`");
    assert!(!target.sandbox.root.join("saved").exists());
}

fn a_failure_is_locked_unless_a_rule_makes_it_a_lead() {
    let source = include_str!("fixtures/ruled.rs");
    let target = Target::library("2021", source);
    target.depend_on("usage", "pub fn refuse() -> ! { std::process::exit(2) }\n");
    let findings = [
        "buckets_first_stays_in_bounds",
        "label_stays_in_bounds",
        "midpoint_does_not_overflow",
        "opcode_does_not_panic",
        "packet_flags_stays_in_bounds",
        "rest_handles_multibyte_text",
        "seconds_does_not_overflow",
        "slack_does_not_overflow",
        "tag_name_handles_multibyte_text",
        "unseal_does_not_crash",
    ];
    let leads = [
        ("share", "documentation declares it"),
        ("escape", "documentation declares it"),
        ("scale", "deliberate"),
        ("percent_of", "deliberate"),
        ("setting", "deliberate"),
        ("read_archive", "deliberate"),
        ("Sink::finish", "deliberate"),
        ("verbosity", "it exits"),
        ("identifier", "needs a host"),
        ("Span::head", "index out of range"),
        ("weight_of", "index out of range"),
        ("copy", "buffer is too short"),
        ("blanks", "huge argument"),
        ("arena", "huge argument"),
        ("u8::steps_to", "as that of integers"),
        ("quote", "nothing promises this round trip"),
        ("Grouping::first_group", "without checks"),
        ("kibibytes", "far outside"),
        ("factorial", "far outside"),
        ("shade", "far outside"),
        ("weekday", "no other way to refuse"),
        ("digit", "no other way to refuse"),
        ("dot", "no other way to refuse"),
    ];
    let attack = target.expect(&findings, &leads);
    let found = |index: usize| attack.hypotheses.iter().find(|found| found.slug == findings[index]).unwrap();
    assert!(found(4).input.contains("new_checked"), "{}", found(4).input);
    assert_eq!(found(6).severity, Severity::Low, "it needs a number near the limit of its type");

    let share = Lead {
        title: "`share` divides by zero".into(),
        input: "let _ = subject::share(1, 0);".into(),
        file: "src/lib.rs".into(),
        line: 1 + source.lines().position(|line| line.contains("total / parts")).unwrap(),
        reason: "the documentation declares it".into(),
        rank: 4,
        is_suspect: false,
    };
    assert_eq!(lead(&attack, "share"), Some(&share));
    assert_eq!(["factorial", "copy"].map(|name| lead(&attack, name).unwrap().rank), [2, 3]);
    assert!(attack.notes.iter().all(|note| note.contains("called")), "notes are on reach: {:#?}", attack.notes);
}

fn failures_that_one_change_would_mend_are_one_finding() {
    let source = include_str!("fixtures/kindred.rs");
    let target = Target::library("2021", source);
    target.depend_on("bytes", "pub fn lead(bytes: &[u8]) -> u8 { bytes[0] }\n");
    let tests = |found: &Hypothesis| found.test.matches("#[adversarial]").count();
    let mut attack = target.attack_until(2, |attack| attack.hypotheses.iter().map(tests).sum::<usize>() >= 16);
    let mut counts = Vec::from_iter(attack.hypotheses.iter().map(tests));
    counts.sort_unstable();
    assert_eq!(counts, [1, 1, 2, 2, 2, 2, 2, 2, 2], "{:#?}", attack.hypotheses);

    attack.hypotheses.retain(|found| found.slug.ends_with("does_not_crash"));
    target.sandbox.write("src/lib.rs", source.replace("unsafe { self.0.as_ptr().read_volatile() }", "self.0[0]"));
    let ran = target.run_tests(&attack).fails();
    ran.says("panes_next_does_not_crash ... ok").says("window_peek_does_not_crash ... FAILED");
}
