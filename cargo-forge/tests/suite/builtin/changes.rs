//! Changed code gets no benefit of the doubt.

use super::target::{Target, assert_notes, harden, manifest};
use crate::support::{Sandbox, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        a_call_that_returned_at_the_base_is_a_finding_whatever_the_rules_say,
        the_base_comes_from_the_command_line,
    ]
}

/// All but the first two lines fail, and a rule applies to each.
const AFTER: &str = "\
    pub struct Tray(Vec<u8>);\n\
    impl Tray { pub fn new() -> Self { Self(vec![0; 1]) }\n\
    pub fn at(&self, index: usize) -> u8 { self.0[index % 4] } }\n\
    /** Panics above 50. */ pub fn scale(percent: u8) { assert!(percent <= 50); }\n\
    pub fn settle(turns: u64) { for turn in 0..turns { std::hint::black_box(turn); } }\n\
    /** Panics at 0. */ pub fn share(parts: u8) -> u8 { 200 / parts }\n\
    /** Panics at 0. */ pub fn added(parts: u8) -> u8 { 9 % parts }\n\
    pub fn kibibytes(count: u64) -> u64 { count * 1024 }\n\
    pub fn mebibytes(count: u64) -> u64 { (1 << 20) * count }\n";

const BEFORE: &str = "\
    pub struct Tray(Vec<u8>);\n\
    impl Tray { pub fn new() -> Self { Self(vec![0; 4]) }\n\
    pub fn at(&self, index: usize) -> u8 { self.0[index % 4] } }\n\
    pub fn scale(_percent: u8) {}\n\
    pub fn settle(_turns: u64) {}\n\
    /** Panics at 0. */ pub fn share(parts: u8) -> u8 { 100 / parts }\n\
    pub fn kibibytes(count: u64) -> u64 { count * 1000 }\n\
    pub fn mebibytes(count: u64) -> u64 { (1 << 20) * count }\n";

fn a_call_that_returned_at_the_base_is_a_finding_whatever_the_rules_say() {
    let mut target = Target::library("2021", AFTER);
    target.changed = vec![("src/lib.rs".into(), 2..=2), ("src/lib.rs".into(), 4..=8)];
    let still_leads = [("share", "documentation"), ("added", "documentation"), ("mebibytes", "far outside")];
    let regressions = [("Tray::at", "index out of range"), ("scale", "documentation"), ("settle", "huge argument")];
    // A mere doubt does not count in changed code, even with no base to compare with.
    let attack = target.expect(&["kibibytes_does_not_overflow"], &[still_leads, regressions].concat());
    assert_notes(&attack, "were not tried at the base", "there is no base");

    target.base = Some(Target::library("2021", BEFORE).sandbox);
    let findings =
        ["kibibytes_does_not_overflow", "scale_does_not_panic", "settle_finishes", "tray_at_stays_in_bounds"];
    let attack = target.expect(&findings, &still_leads);
    assert_eq!(attack.leads.len(), still_leads.len(), "{:#?}", attack.leads);
    let scale = attack.hypotheses.iter().find(|found| found.slug == findings[1]).unwrap();
    assert_eq!(scale.contract, "`scale` used to return for this input, so it still should.");
}

fn the_base_comes_from_the_command_line() {
    let source = |check: &str| format!("pub fn scale(percent: u8) -> u8 {{\n    {check}\n    percent / 2\n}}\n");
    let sandbox = Sandbox::with_files(&[("Cargo.toml", &manifest("subject", "2021")), ("src/lib.rs", &source(""))]);
    sandbox.forge("init").exits(0);
    sandbox.write(".forge/config.toml", "[harden]\nrepeat = 1\n");
    sandbox.commit("Start");
    sandbox.write("src/lib.rs", source("assert!(percent <= 100, \"at most 100\");"));
    sandbox.commit("Check the percentage");
    harden(&sandbox, "--yes --budget 1 --base HEAD~1").exits(1).says("1 bug proven");
    assert!(sandbox.read("tests/adversarial_subject.rs").contains("`scale` used to return for this input"));
}
