//! Which failures are locked, which are only noted, and which count as one.

use super::target::{Target, assert_notes, manifest, slugs};
use crate::support::trials;
use cargo_forge::harden::lane::{Attack, Hypothesis};
use cargo_forge::severity::Severity;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        every_shape_of_api_is_reached_and_misuse_is_only_noted,
        a_value_that_the_library_vetted_is_told_from_one_that_it_trusted,
        rules_that_the_docs_and_the_shape_of_the_api_state_are_kept,
        a_rule_that_is_stated_one_call_away_is_kept,
        the_caller_answers_for_the_parts_and_the_state_that_it_supplies,
        where_panics_are_the_habit_only_parsers_and_new_code_are_held_to_more,
        in_a_large_library_examples_tell_the_front_door_from_the_back,
        a_settled_library_is_not_held_to_the_fringes_of_its_types,
        what_the_authors_have_foreseen_is_only_noted,
        a_stated_rule_and_a_bug_in_a_dependency_are_only_noted,
        an_odd_number_needs_a_sign_that_it_is_meant_to_work,
        a_function_that_cannot_refuse_may_panic_at_what_it_cannot_use,
        a_fault_with_no_excuse_still_needs_a_ground,
        a_bug_beside_an_excuse_is_still_found,
        an_exit_is_no_crash_and_an_assertion_does_not_excuse_a_parser,
        the_caller_answers_for_the_constructor_and_the_preset_that_it_chose,
        failures_that_one_change_would_mend_are_one_finding,
        a_bug_that_fails_in_different_ways_is_one_finding,
    ]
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
    // A note names four. `width_of_nine`, `trail` and `Envelope::add` are the last three.
    assert_notes(&attack, "7 not locked, the documentation declares it", "`Clock::last_tick`");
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
    let attack = target.find(5, 3);
    let expected = [
        "checked_share_does_not_divide_by_zero",
        "describe_rest_does_not_overflow",
        "low_initial_handles_multibyte_text",
        "low_read_kind_stays_in_bounds",
        "page_column_width_does_not_divide_by_zero",
    ];
    assert_eq!(slugs(&attack), expected);
    for function in ["`Grid::spare`", "`each`", "skipped`", "lead`"] {
        assert_notes(&attack, "reached only through calls that no example shows", function);
    }

    let locks_it = |target: &Target| slugs(&target.find(6, 2)).contains(&"grid_spare_does_not_divide_by_zero");
    let line = 1 + source.lines().position(|line| line.contains("80 % self.0")).unwrap();
    target.changed = vec![("src/lib.rs".into(), line..=line)];
    assert!(locks_it(&target), "changed code is held to more");
    target.changed.clear();
    target.sandbox.write("README.md", "```rust\nGrid::new(3).spare();\n```\n");
    assert!(locks_it(&target), "an example brings it to the front");

    target.sandbox.write("README.md", "");
    target.sandbox.write("src/lib.rs", target.sandbox.read("src/lib.rs").split_once("\n\n").unwrap().1);
    assert!(locks_it(&target), "with no examples, nothing is at the back");
    target.publish();
    target.locks_suspects = true;
    assert_notes(&target.find(4, 2), "reached only through calls that no example shows", "`Page::column_width`");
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
    small.publish();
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

fn a_stated_rule_and_a_bug_in_a_dependency_are_only_noted() {
    let target = Target::large_library(include_str!("fixtures/stated.rs"));
    target.depend_on("grammar", include_str!("fixtures/stated_dependency.rs"));
    let is_complete = |attack: &Attack| attack.notes.iter().any(|note| note.contains("`nesting`"));
    let attack = target.attack_until(4, |attack| attack.hypotheses.len() >= 3 && is_complete(attack));
    let (graph, others) = slugs(&attack).into_iter().partition::<Vec<_>, _>(|slug| slug.starts_with("decode_graph"));
    assert_eq!(others, ["minutes_does_not_overflow", "opcode_does_not_panic"]);
    assert_eq!(graph.len(), 1, "one decoder checks nothing: {graph:?}");
    assert_notes(&attack, "sets on purpose", "`unpad`");
    assert_notes(&attack, "precondition", "`samples`");
    assert_notes(&attack, "precondition", "`field`");
    assert_notes(&attack, "stands in for", "`Entry::first`");
    assert_notes(&attack, "no way to refuse", "`Row::insert`");
    assert_notes(&attack, "mere punctuation", "`Filter::from_str`");
    assert_notes(&attack, "bug in a dependency", "`version`");
    assert_notes(&attack, "bug in a dependency", "`nesting`");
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
    // A note names four. `Routes::route` is the fifth.
    for function in ["`Ordinal::predecessors`", "`level_of`", "`read_frame`", "`dump`"] {
        assert_notes(&attack, "5 not locked, an odd number, with no sign that it is meant to work", function);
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

fn a_fault_with_no_excuse_still_needs_a_ground() {
    let source = include_str!("fixtures/involved.rs");
    let mut target = Target::large_library(source);
    let expected = [
        "archive_member_stays_in_bounds",
        "distance_does_not_overflow",
        "is_signed_stays_in_bounds",
        "names_remove_does_not_overflow",
        "pattern_matches_does_not_overflow",
        "successor_does_not_crash",
    ];
    let attack = target.find(expected.len(), 4);
    assert_eq!(slugs(&attack), expected);
    assert_notes(&attack, "several inputs", "`Stream::rest`");
    assert_notes(&attack, "several inputs", "`Stream::try_peek`");
    assert_notes(&attack, "several inputs", "`Stream::try_skip`");
    assert_notes(&attack, "several inputs", "`spell`");
    assert_notes(&attack, "far beyond", "`drained`");
    assert_notes(&attack, "far beyond", "`leased`");
    assert_notes(&attack, "position out of range", "`word_after`");
    assert_notes(&attack, "far beyond", "`margin`");
    assert_notes(&attack, "huge argument", "`Chunk::room`");
    assert_notes(&attack, "unwritten precondition", "`Selection::narrowed`");
    #[cfg(target_arch = "x86_64")]
    assert_notes(&attack, "may touch", "`halt`");

    let line = 1 + source.lines().position(|line| line.contains("self.0.len() - self.1")).unwrap();
    target.changed = vec![("src/lib.rs".into(), line..=line)];
    target.sandbox.write("README.md", "```rust\nword.narrowed();\n```\n");
    let attack = target.find(expected.len() + 2, 4);
    let others: Vec<&str> = slugs(&attack).into_iter().filter(|slug| !expected.contains(slug)).collect();
    assert_eq!(others, ["selection_narrowed_does_not_overflow", "stream_rest_does_not_overflow"]);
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

fn an_exit_is_no_crash_and_an_assertion_does_not_excuse_a_parser() {
    let target = Target::library("2021", include_str!("fixtures/deliberate.rs"));
    target.depend_on("usage", "pub fn refuse() -> ! { std::process::exit(2) }\n");
    let attack = target.find(4, 4);
    let expected = ["body_does_not_panic", "digits_does_not_panic", "prefix_does_not_panic", "unseal_does_not_crash"];
    assert_eq!(slugs(&attack), expected);
    assert_notes(&attack, "exits the process", "`verbosity`");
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

fn a_bug_that_fails_in_different_ways_is_one_finding() {
    let target = Target::library("2021", include_str!("fixtures/scattered.rs"));
    let mut attack = target.find(6, 3);
    let tests = |found: &Hypothesis| found.test.matches("#[adversarial]").count();
    let mut counts = Vec::from_iter(attack.hypotheses.iter().map(tests));
    counts.sort_unstable();
    assert_eq!(counts, [1, 1, 2, 2, 2, 2], "{:#?}", attack.hypotheses);

    attack.hypotheses.retain(|found| found.slug.ends_with("does_not_crash"));
    let read = "unsafe { self.0.as_ptr().read_volatile() }";
    target.sandbox.write("src/lib.rs", include_str!("fixtures/scattered.rs").replace(read, "self.0[0]"));
    let ran = target.run_tests(&attack).fails();
    ran.says("panes_next_does_not_crash ... ok").says("window_peek_does_not_crash ... FAILED");
}
