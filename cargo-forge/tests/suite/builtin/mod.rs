//! The built-in Breaker, on small crates with known bugs.

mod target;

use crate::support::{Sandbox, Tool, trials};
use cargo_forge::harden::lane::Hypothesis;
use cargo_forge::severity::Severity;
use target::{Target, assert_notes, manifest, slugs};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let plain = trials![&[];
        the_example_has_three_bugs_and_its_patch_fixes_them,
        every_shape_of_api_is_reached_and_misuse_is_only_noted,
        a_value_that_the_library_vetted_is_told_from_one_that_it_trusted,
        rules_that_the_docs_and_the_shape_of_the_api_state_are_kept,
        a_rule_that_is_stated_one_call_away_is_kept,
        the_caller_answers_for_the_parts_and_the_state_that_it_supplies,
        where_panics_are_the_habit_only_parsers_and_new_code_are_held_to_more,
        in_a_large_library_examples_tell_the_front_door_from_the_back,
        a_settled_library_is_not_held_to_the_fringes_of_its_types,
        what_the_authors_have_foreseen_is_only_noted,
        an_odd_number_needs_a_sign_that_it_is_meant_to_work,
        a_function_that_cannot_refuse_may_panic_at_what_it_cannot_use,
        a_bug_beside_an_excuse_is_still_found,
        the_caller_answers_for_the_constructor_and_the_preset_that_it_chose,
        failures_that_one_change_would_mend_are_one_finding,
        hangs_and_crashes_become_tests_that_contain_them,
        a_costly_table_behind_a_lock_does_not_stop_the_search,
        traits_whose_implementors_bound_one_another_do_not_stop_the_search,
        an_error_that_names_no_line_does_not_stop_the_search,
        a_deeply_nested_type_does_not_stop_the_search,
        thousands_of_constants_leave_room_for_the_functions,
        a_collection_is_used_with_its_default_allocator,
        a_fix_for_the_locked_input_alone_gets_a_new_test,
        a_workspace_is_searched_within_the_focus,
        a_seed_repeats_a_search_and_changed_code_gets_most_of_it,
        a_project_that_cannot_be_searched_is_an_error,
    ];
    plain.into_iter().chain(trials![&[Tool::Bubblewrap]; a_fresh_clone_gets_its_dependencies_for_the_sandbox]).collect()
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

fn every_shape_of_api_is_reached_and_misuse_is_only_noted() {
    let target = Target::library("2018", include_str!("fixtures/shapes.rs"));
    let expected = [
        "checksum_try_from_does_not_divide_by_zero",
        "colour_handles_multibyte_text",
        "escape_round_trips",
        "keys_does_not_panic",
        "layout_room_does_not_overflow",
        "mean_does_not_divide_by_zero",
        "parse_header_stays_in_bounds",
        "read_tag_does_not_panic",
        "ring_push_stays_in_bounds",
        "str_initial_handles_multibyte_text",
    ];
    let attack = target.find(expected.len(), 4);
    assert_eq!(slugs(&attack), expected);
    let severity = |slug: &str| attack.hypotheses.iter().find(|found| found.slug == slug).unwrap().severity;
    assert_eq!([6, 8, 2].map(|index| severity(expected[index])), [Severity::High, Severity::Medium, Severity::Low]);
    assert_notes(&attack, "the documentation declares it", "`share`");
    assert_notes(&attack, "precondition", "`scale`");
    assert_notes(&attack, "precondition", "`percent_of`");
    assert_notes(&attack, "not locked", "`Caret::next_char`");
    assert_notes(&attack, "precondition", "`weekday`");
    assert_notes(&attack, "position out of range", "`Ring::slot`");
    assert_notes(&attack, "buffer", "`copy`");
    assert_notes(&attack, "huge argument", "`blanks`");
    assert_notes(&attack, "belong together", "`dot`");
    assert_notes(&attack, "as that of integers", "`kibibytes`");
    assert_notes(&attack, "may touch files", "`is_present`");
    assert_notes(&attack, "unsafe", "`forbidden`");
    assert_notes(&attack, "may touch files", "`save`");
    assert_notes(&attack, "did not compile", "`uncallable`");
    assert_notes(&attack, "did not compile", "`single_bit`");
    assert!(!target.sandbox.root.join("saved").exists());
}

fn a_value_that_the_library_vetted_is_told_from_one_that_it_trusted() {
    let attack = Target::library("2021", include_str!("fixtures/judged.rs")).find(4, 6);
    let expected = [
        "buckets_first_stays_in_bounds",
        "midpoint_does_not_overflow",
        "pattern_after_wildcard_stays_in_bounds",
        "tag_name_handles_multibyte_text",
    ];
    assert_eq!(slugs(&attack), expected);
    assert_notes(&attack, "as that of integers", "`u8::steps_to`");
    assert_notes(&attack, "as that of integers", "`slope`");
    assert_notes(&attack, "as that of integers", "`exabytes`");
    assert_notes(&attack, "huge argument", "`decompress`");
    assert_notes(&attack, "huge argument", "`with_capacity_in_bits`");
    assert_notes(&attack, "takes on trust", "`Shifter::mask`");
    assert_notes(&attack, "not locked", "`halvings`");
    assert_notes(&attack, "position out of range", "`Span::head`");
    assert_notes(&attack, "belong together", "`Arena::look_up`");
    assert_notes(&attack, "position out of range", "`weight_of`");
    assert_notes(&attack, "belong together", "`Finder::starts`");
    assert_notes(&attack, "out of turn", "`Arena::close_scope`");
    assert_notes(&attack, "precondition", "`digit`");
}

fn rules_that_the_docs_and_the_shape_of_the_api_state_are_kept() {
    let attack = Target::library("2021", include_str!("fixtures/ruled.rs")).find(1, 6);
    assert_eq!(slugs(&attack), ["first_word_does_not_panic"]);
    assert_notes(&attack, "documentation declares it", "`pack_digits`");
    assert_notes(&attack, "documentation declares it", "`scaled_length`");
    assert_notes(&attack, "documentation declares it", "`bool::from_record`");
    assert_notes(&attack, "as that of integers", "`total`");
    assert_notes(&attack, "no example shows", "`Vec::frames`");
    assert_notes(&attack, "precondition", "`with_extension`");
    assert_notes(&attack, "precondition", "`digit_in`");
    assert_notes(&attack, "precondition", "`lead_byte`");
    assert_notes(&attack, "precondition", "`as_text`");
    assert_notes(&attack, "not implemented", "`read_archive`");
    assert_notes(&attack, "takes on trust", "`read_block`");
    assert_notes(&attack, "public fields", "`Scorer::score`");
    assert_notes(&attack, "public fields", "`Grouping::first_group`");
    assert_notes(&attack, "huge argument", "`buckets`");
    assert_notes(&attack, "may touch files", "`load`");
}

fn a_rule_that_is_stated_one_call_away_is_kept() {
    let attack = Target::library("2021", include_str!("fixtures/handed_on.rs")).find(1, 4);
    assert_eq!(slugs(&attack), ["tag_of_stays_in_bounds"]);
    assert_notes(&attack, "documentation declares it", "`tray_of`");
    assert_notes(&attack, "documentation declares it", "`Scanner::rest`");
    // A note names four. `width_of_nine` and `trail` are the last two.
    assert_notes(&attack, "6 not locked, the documentation declares it", "`Clock::last_tick`");
    assert_notes(&attack, "precondition", "`setting`");
    assert_notes(&attack, "precondition", "`Row::from`");
    assert_notes(&attack, "precondition", "`renamed`");
    assert_notes(&attack, "precondition", "`status_of`");
    assert_notes(&attack, "buffer", "`read_magic`");
    assert_notes(&attack, "prints as nothing", "`Row::from_str`");
    assert_notes(&attack, "out of turn", "`Sum::close_bracket`");
}

fn the_caller_answers_for_the_parts_and_the_state_that_it_supplies() {
    let attack = Target::library("2021", include_str!("fixtures/assembled.rs")).find(1, 8);
    assert_eq!(slugs(&attack), ["lead_stays_in_bounds"]);
    assert_notes(&attack, "belong together", "`Repeated::taken`");
    assert_notes(&attack, "belong together", "`feed`");
    assert_notes(&attack, "precondition", "`Between::parse`");
    assert_notes(&attack, "huge argument", "`arena`");
    assert_notes(&attack, "out of turn", "`Sink::finish`");
}

fn where_panics_are_the_habit_only_parsers_and_new_code_are_held_to_more() {
    let strict = |number: u8| format!("/// Panics at 0.\npub fn strict_{number}(by: u8) -> u8 {{ {number} / by }}\n");
    let source = "pub fn each(people: u8) -> u8 { 100 % people }\n\
        pub fn tag(bytes: &[u8]) -> Option<u8> { Some(bytes[0]) }\n";
    let mut target = Target::library("2021", &(source.to_owned() + &(1..=10).map(strict).collect::<String>()));
    let attack = target.attack(300).unwrap();
    assert_eq!(slugs(&attack), ["tag_stays_in_bounds"]);
    assert_notes(&attack, "often answers misuse with a panic", "`each`");
    target.changed = vec![("src/lib.rs".into(), 1..=1)];
    assert_eq!(slugs(&target.attack(300).unwrap()), ["each_does_not_divide_by_zero", "tag_stays_in_bounds"]);
}

fn in_a_large_library_examples_tell_the_front_door_from_the_back() {
    let source = include_str!("fixtures/layered.rs");
    let mut target = Target::large_library(source);
    let attack = target.attack(300).unwrap();
    let expected = [
        "checked_share_does_not_divide_by_zero",
        "describe_rest_does_not_overflow",
        "low_read_kind_stays_in_bounds",
        "page_column_width_does_not_divide_by_zero",
    ];
    assert_eq!(slugs(&attack), expected);
    assert_notes(&attack, "no example shows", "`Grid::spare`");
    assert_notes(&attack, "no example shows", "`each`");

    let locks_it =
        |target: &Target| slugs(&target.attack(300).unwrap()).contains(&"grid_spare_does_not_divide_by_zero");
    let line = 1 + source.lines().position(|line| line.contains("80 % self.0")).unwrap();
    target.changed = vec![("src/lib.rs".into(), line..=line)];
    assert!(locks_it(&target), "changed code is held to more");
    target.changed.clear();
    target.sandbox.write("README.md", "```rust\nGrid::new(3).spare();\n```\n");
    assert!(locks_it(&target), "an example brings it to the front");
}

fn a_settled_library_is_not_held_to_the_fringes_of_its_types() {
    let source = include_str!("fixtures/fringe.rs");
    let always = [
        "average_does_not_divide_by_zero",
        "label_stays_in_bounds",
        "middle_does_not_overflow",
        "seconds_does_not_overflow",
        "slack_does_not_overflow",
    ];
    let mut target = Target::large_library(source);
    let attack = target.find(always.len(), 4);
    assert_eq!(slugs(&attack), always);
    assert_notes(&attack, "far beyond", "`factorial`");
    assert_notes(&attack, "far beyond", "`shade`");
    assert_notes(&attack, "empty, ragged or too short", "`median`");
    assert_notes(&attack, "empty, ragged or too short", "`tag_of`");
    assert_notes(&attack, "lists of lists", "`grandchildren`");
    assert_notes(&attack, "outside the domain", "`share_of`");
    assert_notes(&attack, "outside the domain", "`octave`");

    let (small, all) = (Target::library("2021", source), always.len() + 7);
    assert_eq!(small.find(all, 2).hypotheses.len(), all, "a small one is");
    small.sandbox.write("Cargo.toml", manifest("subject", "2021") + "description = \"Sums\"\nlicense = \"MIT\"\n");
    assert_eq!(slugs(&small.find(always.len(), 2)), always, "until it is published");
    target.changed = vec![("src/lib.rs".into(), 1..=source.lines().count())];
    assert_eq!(target.find(all, 4).hypotheses.len(), all, "changed code always is");
}

fn what_the_authors_have_foreseen_is_only_noted() {
    let target = Target::large_library(include_str!("fixtures/foreseen.rs"));
    target.sandbox.write("Cargo.toml", manifest("subject", "2021") + "[dependencies]\nalgebra.path = \"algebra\"\n");
    target.sandbox.write("algebra/Cargo.toml", manifest("algebra", "2021"));
    target.sandbox.write(
        "algebra/src/lib.rs",
        "pub trait Reduce { fn inverse(&self, reduced: u8) -> Option<u8>; }\npub trait Wipe { fn wipe(&mut self); }\n",
    );
    let attack = target.find(3, 8);
    assert_eq!(slugs(&attack), ["kind_stays_in_bounds", "parse_flag_does_not_panic", "pool_grow_does_not_panic"]);
    assert_notes(&attack, "out of turn", "`Wizard::result`");
    assert_notes(&attack, "another crate's trait", "`Ring::inverse`");
    assert_notes(&attack, "another crate's trait", "`Cipher::blocks`");
    assert_notes(&attack, "belong together", "`draw`");
    assert_notes(&attack, "checks nothing", "`Dice::roll`");
    assert_notes(&attack, "deprecated", "`old_kind`");
    assert_notes(&attack, "printed for people", "`Tide::from_str`");
    assert_notes(&attack, "sets on purpose", "`Label::append`");
    assert_notes(&attack, "stands in for", "`Legend::first`");
    assert_notes(&attack, "position out of range", "`Label::has_room`");
    assert_notes(&attack, "far beyond", "`ago`");
    assert_notes(&attack, "outside the domain", "`rows`");
    assert_notes(&attack, "as that of integers", "`digits`");
    assert_notes(&attack, "belong together", "`agree`");
    assert_notes(&attack, "documentation declares it", "`Stream::write`");
    assert_notes(&attack, "an `unwrap` or a check", "`seat_behind`");
    assert_notes(&attack, "too short", "`load_word`");
    assert_notes(&attack, "outside the domain", "`mask_below`");
    assert_notes(&attack, "far beyond", "`shifted_zone`");
}

fn an_odd_number_needs_a_sign_that_it_is_meant_to_work() {
    let expected = [
        "gauge_colour_stays_in_bounds",
        "indent_does_not_overflow",
        "journal_weight_does_not_divide_by_zero",
        "queue_last_place_does_not_overflow",
    ];
    let attack = Target::large_library(include_str!("fixtures/grounded.rs")).find(expected.len(), 6);
    assert_eq!(slugs(&attack), expected);
    for function in ["`Ordinal::predecessors`", "`level_of`", "`read_frame`", "`dump`"] {
        assert_notes(&attack, "no sign that it is meant to work", function);
    }
    assert_notes(&attack, "out of turn", "`Inflater::block`");
    assert_notes(&attack, "too short", "`counter_of`");
    assert_notes(&attack, "position out of range", "`Word::cut`");
    assert_notes(&attack, "position out of range", "`Record::body`");
    assert_notes(&attack, "not implemented", "`Scalar::shuffle`");
    assert_notes(&attack, "far beyond", "`Size::from_str`");
}

fn a_function_that_cannot_refuse_may_panic_at_what_it_cannot_use() {
    let target = Target::large_library(include_str!("fixtures/speechless.rs"));
    let attack = target.find(5, 4);
    let (walk, others) = slugs(&attack).into_iter().partition::<Vec<_>, _>(|slug| slug.starts_with("walk_"));
    let expected = [
        "name_to_string_does_not_panic",
        "padded_does_not_panic",
        "template_new_does_not_panic",
        "version_major_does_not_panic",
    ];
    assert_eq!(others, expected);
    assert_eq!(walk.len(), 1, "one refusal breaks both methods: {walk:?}");
    assert_notes(&attack, "no way to refuse", "`repeated`");
    assert_notes(&attack, "too little input", "`Key::from_hex`");
    assert_notes(&attack, "outside the domain", "`Shade::from`");

    target.sandbox.write("README.md", "It may panic on untrusted input.\n");
    let attack = target.find(1, 4);
    assert_eq!(slugs(&attack), walk, "no input leads to this one");
    assert_notes(&attack, "documentation declares it", "`Template::new`");
}

fn a_bug_beside_an_excuse_is_still_found() {
    let target = Target::large_library(include_str!("fixtures/overlooked.rs"));
    let expected = [
        "codec_value_of_does_not_overflow",
        "decimal_print_does_not_overflow",
        "members_contains_stays_in_bounds",
        "reply_parse_does_not_overflow",
        "shelf_shelve_stays_in_bounds",
        "slice_of_does_not_divide_by_zero",
        "sorted_does_not_panic",
        "tally_rank_stays_in_bounds",
    ];
    let attack = target.find(expected.len(), 4);
    assert_eq!(slugs(&attack), expected);
    let tally = attack.hypotheses.iter().find(|found| found.slug == expected[7]).unwrap();
    assert!(tally.input.starts_with("let tally = Tally::new();"), "it needs no `mut`: {}", tally.input);
    assert_notes(&attack, "documentation declares it", "`share_of`");
    assert_notes(&attack, "out of turn", "`Table::try_open`");
    assert_notes(&attack, "precondition", "`width_of`");
}

fn the_caller_answers_for_the_constructor_and_the_preset_that_it_chose() {
    let attack = Target::library("2021", include_str!("fixtures/chosen.rs")).find(1, 3);
    assert_eq!(slugs(&attack), ["packet_flags_stays_in_bounds"]);
    assert!(attack.hypotheses[0].input.contains("new_checked"), "{}", attack.hypotheses[0].input);
    assert!(!attack.notes.iter().any(|note| note.contains("not called")), "`kind` is tried too: {:?}", attack.notes);
    assert_notes(&attack, "huge argument", "`stretch`");
    assert_notes(&attack, "not implemented", "`Member::try_from`");
    assert_notes(&attack, "documentation declares it", "`escape`");
    assert_notes(&attack, "needs a host", "`identifier`");
    assert_notes(&attack, "precondition", "`Word::from`");
    assert_notes(&attack, "precondition", "`Few::from_iter`");
    assert_notes(&attack, "position out of range", "`Lexer::token`");
}

fn failures_that_one_change_would_mend_are_one_finding() {
    let attack = Target::library("2021", include_str!("fixtures/kindred.rs")).find(10, 4);
    let tests = |found: &Hypothesis| found.test.matches("#[adversarial]").count();
    assert_eq!(Vec::from_iter(attack.hypotheses.iter().map(tests)), [2; 10], "{:#?}", attack.hypotheses);
}

fn hangs_and_crashes_become_tests_that_contain_them() {
    let target = Target::library("2015", include_str!("fixtures/runaways.rs"));
    let attack = target.find(4, 8);
    let expected = [
        "count_fields_finishes",
        "read_table_keeps_memory_bounded",
        "resolve_does_not_overflow_the_stack",
        "verify_does_not_crash",
    ];
    assert_eq!(slugs(&attack), expected);
    assert_notes(&attack, "waits for another thread", "`Signal::until_raised`");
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

fn a_costly_table_behind_a_lock_does_not_stop_the_search() {
    let source = "use std::{hint::black_box, sync::LazyLock};\n\
        static TABLE: LazyLock<u32> = LazyLock::new(|| (0..50_000_000).fold(0, |all, one| all ^ black_box(one)));\n\
        pub fn code(bytes: &[u8]) -> u32 { *TABLE ^ u32::from(bytes[0]) }\n";
    assert_eq!(slugs(&Target::library("2021", source).find(1, 4)), ["code_stays_in_bounds"]);
}

fn traits_whose_implementors_bound_one_another_do_not_stop_the_search() {
    let pair = |number: u8| {
        format!(
            "pub struct Left{number}<A, B>(A, B);\nimpl<A: Right, B: Right> Left for Left{number}<A, B> {{}}\n\
             pub struct Right{number}<A, B>(A, B);\nimpl<A: Left, B: Left> Right for Right{number}<A, B> {{}}\n"
        )
    };
    let source = "pub trait Left {}\npub trait Right {}\nimpl Left for u8 {}\nimpl Right for u8 {}\n\
        pub fn each<L: Left>(_: L, people: u8) -> u8 { 100 / people }\n";
    let target = Target::library("2021", &(source.to_owned() + &(0..250).map(pair).collect::<String>()));
    assert_eq!(slugs(&target.find(1, 1)), ["each_does_not_divide_by_zero"]);
}

fn an_error_that_names_no_line_does_not_stop_the_search() {
    let attack = Target::library("2021", include_str!("fixtures/placeless.rs")).find(1, 1);
    assert_eq!(slugs(&attack), ["each_does_not_divide_by_zero"]);
    assert_notes(&attack, "did not compile", "`Tower::floor`");
}

fn a_deeply_nested_type_does_not_stop_the_search() {
    let sixty = "Next<".repeat(60) + "()" + &">".repeat(60);
    let source = "pub struct Next<N>(N);\npub fn each(people: u8) -> u8 { 100 / people }\n";
    let target = Target::library("2021", &format!("{source}pub type Sixty = {sixty};\n"));
    assert_eq!(slugs(&target.find(1, 1)), ["each_does_not_divide_by_zero"]);
}

fn thousands_of_constants_leave_room_for_the_functions() {
    let constants: String = (0..3000).map(|number| format!("pub const CODE_{number}: u32 = {number};\n")).collect();
    let target = Target::library("2021", &(constants + "pub fn each(people: u8) -> u8 { 100 / people }\n"));
    assert_eq!(slugs(&target.find(1, 1)), ["each_does_not_divide_by_zero"]);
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

fn a_project_that_cannot_be_searched_is_an_error() {
    let files = [("Cargo.toml", &*manifest("tool", "2021")), ("src/main.rs", "fn main() {}\n")];
    let target = Target::new(Sandbox::with_files(&files));
    assert!(target.attack(1).unwrap_err().message.contains("found no library"));
    target.sandbox.write("src/lib.rs", "pub fn broken() -> u8 { \"text\" }\n");
    let error = target.attack(1).unwrap_err();
    assert!(error.message.contains("mismatched types") && error.remedy.is_some(), "{error}");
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
