//! The built-in Breaker, on small projects with known bugs.

mod changes;
mod fixes;
mod piped;
mod suspects;
mod target;
mod verdicts;

use crate::support::{Sandbox, Tool, trials};
use cargo_forge::internals::severity::Severity;
use target::{Target, assert_notes, harden, manifest, slugs};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let plain = trials![&[];
        the_example_has_three_bugs_and_its_patch_fixes_them,
        hangs_and_crashes_become_tests_that_contain_them,
        a_namesake_of_a_function_with_effects_is_still_called,
        a_costly_table_behind_a_lock_does_not_stop_the_search,
        a_costly_table_behind_a_spin_lock_does_not_stop_the_search,
        circular_bounds_a_deep_type_and_thousands_of_constants_do_not_stop_the_search,
        an_error_that_names_no_line_does_not_stop_the_search,
        an_assertion_on_a_constant_drops_only_the_calls_that_lead_to_it,
        an_assertion_that_many_calls_share_does_not_stop_the_search,
        a_collection_is_used_with_its_default_allocator,
        a_workspace_is_searched_within_the_focus,
        a_seed_repeats_a_search_and_changed_code_gets_most_of_it,
        bugs_share_a_file_for_each_module_and_set_of_features_and_are_locked_once,
        a_project_that_cannot_be_searched_is_an_error,
        a_search_that_dies_of_the_librarys_state_does_not_run_dry,
        a_library_with_no_functions_is_not_called_covered,
    ];
    let sandboxed = trials![&[Tool::Bubblewrap]; a_fresh_clone_gets_its_dependencies_for_the_sandbox];
    fixes::trials()
        .into_iter()
        .chain(changes::trials())
        .chain(piped::trials())
        .chain(verdicts::trials())
        .chain(suspects::trials())
        .chain(plain)
        .chain(sandboxed)
        .collect()
}

fn the_example_has_three_bugs_and_its_patch_fixes_them() {
    let target = Target::new(Sandbox::copy_of("examples/rust"));
    let attack = target.find(3, 1);
    let expected = [
        "parse_size_does_not_overflow",
        "quota_percent_used_does_not_divide_by_zero",
        "shorten_handles_multibyte_text",
    ];
    assert_eq!(slugs(&attack), expected);
    let worst = &attack.hypotheses[0];
    assert_eq!((&*worst.slug, worst.severity, &*worst.file), (expected[0], Severity::High, "src/lib.rs"));
    assert!(attack.hypotheses.iter().any(|found| found.test.contains(r#"let _ = quota::shorten("é", 1);"#)));

    for found in &attack.hypotheses {
        assert_eq!(target.sandbox.sh_with_input("rustfmt --edition 2021", &*found.test).exits(0).stdout, found.test);
    }
    assert_eq!(target.run_tests(&attack).fails().stdout.matches("test result: FAILED").count(), 3);
    target.sandbox.sh("git apply fix.patch && cargo test --tests").exits(0);
    assert_eq!(target.attack(1).unwrap().hypotheses, []);
}

fn hangs_and_crashes_become_tests_that_contain_them() {
    let target = Target::library("2015", include_str!("fixtures/runaways.rs"));
    let expected = [
        "count_fields_finishes",
        "read_table_keeps_memory_bounded",
        "resolve_does_not_overflow_the_stack",
        "verify_does_not_crash",
    ];
    let attack = target.expect(&expected, &[("Signal::until_raised", "waits for another thread")]);
    let ran =
        target.run_tests(&attack).fails().says("the call did not finish\n").says("within 256 MiB").says("crashed");
    assert_eq!(ran.stdout.matches("test result: FAILED").count(), 4);
    for (bug, fix) in [
        ("!= b';'", "!= b';' || true"),
        ("count as usize", "count.min(9) as usize"),
        ("resolve(name)", "0"),
        ("        callback();", "        panic!(\"7 is reserved\");"),
    ] {
        target.sandbox.replace("src/lib.rs", bug, fix);
    }
    target.run_tests(&attack).exits(0);
}

fn a_namesake_of_a_function_with_effects_is_still_called() {
    let attack = Target::library("2021", include_str!("fixtures/namesakes.rs")).find(4, 2);
    let expected = [
        "checked_does_not_divide_by_zero",
        "first_stays_in_bounds",
        "pages_does_not_divide_by_zero",
        "string_initial_does_not_panic",
    ];
    assert_eq!(slugs(&attack), expected);
    assert_notes(&attack, "6 not called, may touch files", "`passed_on`");
}

fn a_costly_table_behind_a_lock_does_not_stop_the_search() {
    let source = "use std::{hint::black_box, sync::LazyLock};\n\
        static TABLE: LazyLock<u32> = LazyLock::new(|| (0..50_000_000).fold(0, |all, one| all ^ black_box(one)));\n\
        pub fn code(bytes: &[u8]) -> u32 { *TABLE ^ u32::from(bytes[0]) }\n";
    assert_eq!(slugs(&Target::library("2021", source).find(1, 4)), ["code_stays_in_bounds"]);
}

fn a_costly_table_behind_a_spin_lock_does_not_stop_the_search() {
    let target = Target::library("2021", include_str!("fixtures/spinning.rs"));
    assert_eq!(slugs(&target.find(1, 4)), ["code_stays_in_bounds"]);
}

fn circular_bounds_a_deep_type_and_thousands_of_constants_do_not_stop_the_search() {
    let pair = |number: u8| {
        format!(
            "pub struct Left{number}<A, B>(A, B);\nimpl<A: Right, B: Right> Left for Left{number}<A, B> {{}}\n\
             pub struct Right{number}<A, B>(A, B);\nimpl<A: Left, B: Left> Right for Right{number}<A, B> {{}}\n"
        )
    };
    let source = "pub trait Left {}\npub trait Right {}\nimpl Left for u8 {}\nimpl Right for u8 {}\n\
        pub fn each<L: Left>(_: L, people: u8) -> u8 { 100 / people }\n";
    let deep = format!("pub struct Next<N>(N);\npub type Sixty = {}(){};\n", "Next<".repeat(60), ">".repeat(60));
    let constants: String = (0..3000).map(|number| format!("pub const CODE_{number}: u32 = {number};\n")).collect();
    let pairs: String = (0..250).map(pair).collect();
    let target = Target::library("2021", &format!("{constants}{source}{pairs}{deep}"));
    assert_eq!(slugs(&target.find(1, 1)), ["each_does_not_divide_by_zero"]);
}

fn an_error_that_names_no_line_does_not_stop_the_search() {
    let attack = Target::library("2021", include_str!("fixtures/placeless.rs")).find(1, 1);
    assert_eq!(slugs(&attack), ["each_does_not_divide_by_zero"]);
    assert_notes(&attack, "did not compile", "`Tower::floor`");
}

fn an_assertion_on_a_constant_drops_only_the_calls_that_lead_to_it() {
    let source = "pub struct Block<const SIZE: usize>;\n\
        impl<const SIZE: usize> Block<SIZE> {\n\
        pub fn each(people: usize) -> usize { SIZE / people }\n\
        pub fn words() -> usize { in_words::<SIZE>() }\n}\n\
        #[inline(never)]\nfn in_words<const SIZE: usize>() -> usize {\nconst { assert!(SIZE % 8 == 0) };\nSIZE / 8\n}\n";
    let attack = Target::library("2021", source).find(1, 1);
    assert_eq!(slugs(&attack), ["block_each_does_not_divide_by_zero"]);
    assert_notes(&attack, "1 not called, the generated call did not compile", "`Block::words`");
}

fn an_assertion_that_many_calls_share_does_not_stop_the_search() {
    let method = |index| format!("pub fn word_{index}() -> usize {{ let () = Self::IS_VALID; {index} }}\n");
    let source = format!(
        "pub fn each(people: u8) -> u8 {{ 100 / people }}\npub struct Block<const SIZE: usize>;\n\
        impl<const SIZE: usize> Block<SIZE> {{\nconst IS_VALID: () = assert!(SIZE % 8 == 0);\n{}}}\n",
        (0..20).map(method).collect::<String>()
    );
    let attack = Target::library("2021", &source).find(1, 1);
    assert_eq!(slugs(&attack), ["each_does_not_divide_by_zero"]);
    assert_notes(&attack, "20 not called, the generated call did not compile", "`Block::word_");
}

fn a_collection_is_used_with_its_default_allocator() {
    let source = "mod memory { pub trait Allocator {} pub struct Global; impl Allocator for Global {} }\n\
        use memory::{Allocator, Global};\n\
        pub struct Pile<T, A: Allocator = Global>(Vec<T>, A);\n\
        impl<T> Pile<T> { pub fn new() -> Self { Self(Vec::new(), Global) } }\n\
        impl<T, A: Allocator> Pile<T, A> { pub fn top(&self) -> Option<&T> { self.0.get(self.0.len() - 1) } }\n";
    let attack = Target::library("2021", source).find(1, 1);
    assert_eq!(attack.hypotheses[0].input, "let pile = Pile::<i32>::new(); let _ = pile.top();");
}

fn a_workspace_is_searched_within_the_focus() {
    let dependency = "[dependencies]\nbase = { path = \"../base\" }\n";
    let mut target = Target::new(Sandbox::with_files(&[
        ("Cargo.toml", "[workspace]\nresolver = \"2\"\nmembers = [\"base\", \"the app\"]\n"),
        ("base/Cargo.toml", &manifest("base", "2021")),
        ("base/src/lib.rs", "pub fn first(bytes: &[u8]) -> u8 { bytes[0] }\n"),
        ("the app/Cargo.toml", &(manifest("my-app", "2021") + dependency)),
        ("the app/src/lib.rs", "pub mod tag;\npub fn inverse(value: u8) -> u8 { 1 / value }\n"),
        ("the app/src/tag.rs", "pub fn of(bytes: &[u8]) -> Option<u8> {\n    Some(base::first(bytes))\n}\n"),
    ]));
    target.focus = vec!["the app/src/tag.rs".into()];
    target.changed = vec![("the app/src/tag.rs".into(), 2..=2)];
    let attack = target.find(1, 1);
    assert_eq!(slugs(&attack), ["tag_of_stays_in_bounds"]);
    assert_eq!((&*attack.hypotheses[0].file, attack.hypotheses[0].line), ("the app/src/tag.rs", Some(2)));
    let observed = &attack.hypotheses[0].observed;
    assert!(observed.starts_with("a panic at the app/src/tag.rs:2, raised in base/src/lib.rs:1: "), "{observed}");
    assert_notes(&attack, "outside the paths to attack", "`inverse`");
}

fn a_seed_repeats_a_search_and_changed_code_gets_most_of_it() {
    let calm = |number: u8| format!("pub fn calm_{number}(value: u8) -> u8 {{ value ^ {number} }}\n");
    let source = "pub fn third(text: &str) -> usize { helper(text.as_bytes()) }\n\
        fn helper(bytes: &[u8]) -> usize { if bytes.starts_with(b\"v=\") { bytes[2].into() } else { 0 } }\n";
    let mut target = Target::library("2021", &(source.to_owned() + &(0..20).map(calm).collect::<String>()));
    // The search runs out of things to try long before the budget ends, so the clock plays no part.
    let first = target.attack(300).unwrap();
    assert_eq!(slugs(&first), ["third_stays_in_bounds"]);
    assert_notes(&first, "stopped early", "21 of 21");
    let again = target.attack(300).unwrap();
    assert_eq!((&again.notes, &again.hypotheses), (&first.notes, &first.hypotheses));
    target.seed += 1;
    assert_ne!(target.attack(300).unwrap().notes[0], first.notes[0], "the note counts the runs");

    target.changed = vec![("src/lib.rs".into(), 2..=2)];
    let notes = target.attack(300).unwrap().notes;
    let share = notes.iter().find_map(|note| note.strip_prefix("subject: ")?.split_once("% of the search went to"));
    assert!((70..90).contains(&share.unwrap().0.parse().unwrap()), "{notes:?}");
}

fn bugs_share_a_file_for_each_module_and_set_of_features_and_are_locked_once() {
    let text = "pub fn first(bytes: &[u8]) -> u8 { bytes[0] }\npub fn each(people: u8) -> u8 { 100 / people }\n\
        #[cfg(feature = \"tags\")]\npub fn tag(bytes: &[u8]) -> Option<u8> { Some(bytes[1]) }\n";
    let sandbox = Sandbox::with_files(&[
        ("Cargo.toml", &(manifest("subject", "2021") + "[features]\ntags = []\n")),
        ("src/lib.rs", "pub mod text;\n"),
        ("src/text.rs", text),
    ]);
    sandbox.write(".forge/config.toml", "[harden]\nrepeat = 1\n[runner.cargo]\nargs = [\"--all-features\"]\n");
    sandbox.commit("Start");
    harden(&sandbox, "--yes --budget 60").exits(1).says("3 of 3").says("3 bugs proven");
    let files = "adversarial_text.rs\nadversarial_text_with_features.rs\nforge_guard.rs\n";
    assert_eq!(sandbox.sh("ls tests").stdout, files);
    let gate = "#![cfg(feature = \"tags\")]";
    sandbox.sh("cat tests/adversarial_text_with_features.rs").says(gate).says("tag_stays_in_bounds");
    sandbox.sh("cat tests/adversarial_text.rs").never_says(gate).says("each_does_not_divide_by_zero");
    harden(&sandbox, "--yes --budget 60")
        .exits(1)
        .says("0 bugs proven")
        .says("3 bugs found again")
        .never_says("ran dry");

    sandbox.replace("src/text.rs", "100 / people", "100 / people.max(1)");
    sandbox.replace("src/text.rs", "bytes[0]", "bytes.first().map_or(0, |byte| *byte)");
    sandbox.sh("cargo test --tests").exits(0);
    sandbox.forge("verify").exits(1).says("tag_stays_in_bounds");
    sandbox.replace("src/text.rs", "Some(bytes[1])", "bytes.get(1).copied()");
    sandbox.forge("verify").exits(0);
}

fn a_project_that_cannot_be_searched_is_an_error() {
    let files = [("Cargo.toml", &*manifest("tool", "2021")), ("src/main.rs", "fn main() {}\n")];
    let target = Target::new(Sandbox::with_files(&files));
    assert!(target.attack(1).unwrap_err().message.contains("found no library"));
    target.sandbox.write("src/lib.rs", "pub fn broken() -> u8 { \"text\" }\n");
    let error = target.attack(1).unwrap_err();
    assert!(error.message.contains("mismatched types") && error.remedy.is_some(), "{error}");
    target
        .sandbox
        .write("src/lib.rs", "#[link(name = \"not_installed\")]\nextern \"C\" {}\npub fn one() -> u8 { 1 }\n");
    let error = target.attack(1).unwrap_err();
    assert!(error.message.contains("not_installed") && error.remedy.is_some(), "{error}");
}

fn a_search_that_dies_of_the_librarys_state_does_not_run_dry() {
    // No call aborts alone, and the first 96 of a process are enough to put something in its log.
    let source = "use std::sync::atomic::{AtomicU32, Ordering};\nstatic CALLS: AtomicU32 = AtomicU32::new(0);\n\
        extern \"C\" fn count() { assert!(CALLS.fetch_add(1, Ordering::Relaxed) < 96) }\n\
        pub fn tick(_: u8) { count() }\n";
    let error = Target::library("2021", source).attack(1).unwrap_err();
    assert!(error.message.contains("before it had tried anything") && error.remedy.is_some(), "{error}");
}

fn a_library_with_no_functions_is_not_called_covered() {
    let attack = Target::library("2021", "pub use std::cmp::max;\n").attack(1).unwrap();
    assert_eq!(attack.notes.len(), 1, "{:?}", attack.notes);
    assert_notes(&attack, "nothing was searched", "subject");
}

fn a_fresh_clone_gets_its_dependencies_for_the_sandbox() {
    let upstream =
        Sandbox::with_files(&[("Cargo.toml", &manifest("base", "2021")), ("src/lib.rs", "pub const ONE: u8 = 1;\n")]);
    upstream.commit("Start");
    let dependency = format!("[dependencies]\nbase = {{ git = \"file://{}\" }}\n", upstream.root.display());
    let sandbox = Sandbox::with_files(&[
        ("Cargo.toml", &(manifest("subject", "2021") + &dependency)),
        ("src/lib.rs", "pub fn flip(value: u8) -> u8 { value ^ base::ONE }\n"),
    ]);
    // Cargo starts with no downloads, and with an empty folder in place of its registry.
    let registry = "[source.crates-io]\nreplace-with = \"none\"\n[source.none]\ndirectory = \"cargo/none\"\n";
    sandbox.sh_with_input("mkdir -p ~/cargo/none && cat > ~/cargo/config.toml", registry).exits(0);
    let forge =
        |arguments: &str| sandbox.sh(&format!("CARGO_HOME=~/cargo CARGO_NET_OFFLINE=false cargo-forge {arguments}"));
    forge("init").exits(0);
    sandbox.commit("Start");
    upstream.sh("mv .git .away").exits(0);
    forge("harden --yes --budget 1").exits(2).says("check that `cargo fetch` works");
    upstream.sh("mv .away .git").exits(0);
    forge("harden --yes --budget 1").exits(0).says("1 of 1");
}
