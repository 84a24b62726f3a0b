//! The search that follows a Builder's fix.

use super::target::{Target, harden, manifest, slugs};
use crate::harden::fixture::script;
use crate::support::{Sandbox, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        every_turn_of_a_builder_is_searched_again,
        a_fix_for_the_locked_input_alone_gets_a_new_test,
        a_fix_cannot_write_its_own_excuse,
        a_finding_is_in_reach_while_all_of_its_calls_are,
    ]
}

fn every_turn_of_a_builder_is_searched_again() {
    let source = |attribute: &str, first: &str| {
        format!("{attribute}\npub fn last(text: &str) -> &str {{\n{first}\n&text[text.len().saturating_sub(1)..]\n}}\n")
    };
    let narrow = "if text.len() == 2 && !text.is_ascii() { return text; }";
    let turns = [
        source("#[doc(hidden)]", narrow),
        source("", "if std::env::args().nth(1).is_none_or(|it| it != \"search\") && !text.is_ascii() { return text; }"),
        source("", narrow),
        source("", "if !text.is_ascii() { return text; }"),
        source("", "if text.len() < 5 && !text.is_ascii() { return text; }"),
    ];
    let sandbox = Sandbox::with_files(&[("Cargo.toml", &manifest("subject", "2021")), ("src/lib.rs", &source("", ""))]);
    sandbox.forge("init").exits(0);
    sandbox.write(".forge/config.toml", "[harden]\nrepeat = 1\nretries = 3\n");
    sandbox.commit("Start");
    for (number, text) in (1..).zip(&turns) {
        sandbox.write(&format!("../turn-{number}"), text);
    }
    let builder = script(&sandbox, "builder", "cp \"$HERE/turn-$TURN\" src/lib.rs");

    let report = harden(&sandbox, &format!("--yes --rounds 1 --builder {builder} --format json")).exits(0).json();
    let incident = |number: usize| report["incidents"][number]["reason"].as_str().unwrap();
    assert!(incident(0).contains("`last` is not called: not in rustdoc's output"), "{report:#}");
    assert!(sandbox.read("../builder.turn.2/prompt").contains(incident(0)));
    assert_eq!((&report["rounds"][0]["proven"], &report["rounds"][0]["fixed"]), (&2.into(), &2.into()), "{report:#}");
    assert!(incident(1).contains("its calls still fail in another program"), "{report:#}");
    assert!(incident(2).contains("after it, `last` cuts a character in two"), "{report:#}");
    assert_eq!(sandbox.read("src/lib.rs"), turns[3]);
}

fn a_fix_for_the_locked_input_alone_gets_a_new_test() {
    let source = "pub fn last(text: &str) -> &str {\n    &text[text.len().saturating_sub(1)..]\n}\n";
    let mut target = Target::library("2024", source);
    target.earlier = target.find(1, 1).hypotheses;
    assert_eq!(target.earlier[0].input, r#"let _ = subject::last("é");"#);
    assert_eq!(target.attack(1).unwrap().hypotheses, [], "a finding that is still open is not repeated");
    target.sandbox.replace("src/lib.rs", "{\n", "{\n    if text == \"é\" { return text; }\n");
    let again = target.find(1, 1);
    assert_eq!(slugs(&again), ["last_handles_multibyte_text_2"]);
    assert_ne!(again.hypotheses[0].input, target.earlier[0].input);
}

fn a_fix_cannot_write_its_own_excuse() {
    let source = |docs: &str, check: &str, rest: &str| {
        format!(
            "/// {docs}\npub fn last(text: &str, percent: u8) -> &str {{\n{check}\n{rest}\n\
             &text[text.len().saturating_sub(1)..]\n}}\n"
        )
    };
    let (check, special_case) = ("assert!(percent <= 100);", "if text == \"é\" { return text; }");
    let mut target = Target::library("2021", &source("The last character.", check, ""));
    target.earlier = target.find(1, 1).hypotheses;
    assert_eq!(target.earlier[0].input, r#"let _ = subject::last("é", 1);"#);
    target.changed = vec![("src/lib.rs".into(), 1..=7)];

    for (docs, rest) in [
        ("Panics unless the text is ASCII.", ""),
        ("The last character.", "assert!(text.is_ascii(), \"text must be ASCII\");"),
        ("The last character.", "if !text.is_ascii() { todo!() }"),
    ] {
        target.sandbox.write("src/lib.rs", source(docs, check, &format!("{special_case} {rest}")));
        let again = target.find(1, 1);
        assert_eq!(again.hypotheses.len(), 1, "{docs} {rest}: {:#?}", again.leads);
        assert!(again.leads.iter().any(|lead| lead.line == 3), "{:#?}", again.leads);
    }

    let honest = "if !text.is_ascii() { return text; }";
    target.sandbox.write("src/lib.rs", source("Panics above 100.", "assert!(\npercent <= 100,\n);", honest));
    let after = target.attack(2).unwrap();
    assert_eq!(after.hypotheses, [], "a check that was there before is still meant");
    assert!(after.leads.iter().any(|lead| lead.line == 3), "{:#?}", after.leads);
}

fn a_finding_is_in_reach_while_all_of_its_calls_are() {
    let source = "pub struct Meter(u8);\npub enum Mode { Plain, Paused }\n\
        impl Meter {\npub fn new() -> Self { Self(1) }\n\
        pub fn set(&mut self, mode: Mode) { self.0 = if let Mode::Paused = mode { 0 } else { 1 }; }\n\
        pub fn rate(&self, unit: &str) -> usize { unit.len() / usize::from(self.0) }\n}\n";
    let mut target = Target::library("2021", source);
    target.earlier = target.find(1, 1).hypotheses;
    assert!(target.earlier[0].input.contains("Mode::Paused"), "{}", target.earlier[0].input);

    for (from, to, is_in_reach) in [
        ("unit: &str) -> usize { unit", "unit: impl AsRef<str>) -> usize { unit.as_ref()", true),
        ("pub struct Meter(u8);", "pub struct Gauge(u8); pub use Gauge as Meter;", true),
        ("pub fn set", "#[doc(hidden)] pub fn set", false),
        ("impl Meter", "#[cfg(not(doc))] impl Meter", false),
        ("Plain, Paused", "Plain, #[doc(hidden)] Paused", false),
        ("{ unit.len()", "{ if false { let _ = std::fs::read(unit); } unit.len()", false),
    ] {
        target.sandbox.write("src/lib.rs", source);
        target.sandbox.replace("src/lib.rs", from, to);
        assert_eq!(target.attack(0).unwrap().revisited.len(), usize::from(is_in_reach), "{to}");
    }
}
