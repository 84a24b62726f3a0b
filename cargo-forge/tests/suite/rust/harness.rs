//! What the proof gate and the loop ask of the stack.

use super::{MANIFEST, package};
use crate::support::{Sandbox, trials};
use cargo_forge::internals::config::Config;
use cargo_forge::internals::stack::{self, LockedTest, Outcome, Session, TestWish};
use cargo_forge::internals::tree::Tree;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        a_new_test_is_adopted_and_names_its_subjects,
        a_trait_that_is_imported_for_its_methods_is_a_subject,
        hidden_tests_leave_the_implementation,
        code_after_a_hidden_test_stays_on_its_line,
        a_suite_is_reported_by_name,
        a_test_that_lacks_its_input_has_not_reached_the_code,
        a_cargo_that_does_not_work_has_a_remedy,
    ]
}

fn a_new_test_is_adopted_and_names_its_subjects() {
    let sandbox =
        package(&[("Cargo.toml", &format!("{MANIFEST}autotests = false\n")), ("src/lib.rs", "pub mod cart {}")]);
    let (cargo, tree) = (stack::named("cargo").unwrap(), || Tree::open(&sandbox.root));
    let file = cargo.test_path(&tree(), "", &TestWish { slug: "total", round: 1, dir: None, subject: None }).unwrap();
    assert_eq!(file, "tests/adversarial_total.rs");
    sandbox.write(&file, "use shop::cart::total;\nfn helper() {}\n#[test] fn t() { helper(); total(Vec::new()); }");
    let tests = || cargo.language(&tree(), "").unwrap().seal_file(&tree(), &file).unwrap().tests;
    assert!(tests().is_empty());
    for edit in cargo.adopt(&tree(), "", &file).unwrap() {
        edit.apply(&sandbox.root).unwrap();
    }
    assert_eq!(tests()[0].subjects, ["cart", "total"]);
}

fn a_trait_that_is_imported_for_its_methods_is_a_subject() {
    let sandbox = package(&[("src/lib.rs", "pub trait Shout {}\npub struct Cart;")]);
    let subjects = |imports: &str, body: &str| {
        sandbox.write("tests/new.rs", format!("{imports}\n#[test] fn t() {{ {body} }}"));
        let tree = Tree::open(&sandbox.root);
        let language = stack::named("cargo").unwrap().language(&tree, "").unwrap();
        language.seal_file(&tree, "tests/new.rs").unwrap().tests[0].subjects.join(" ")
    };
    assert_eq!(subjects("use shop::Shout;", "'a'.shout();"), "Shout");
    assert_eq!(subjects("use shop::Shout as _;", "'a'.shout();"), "Shout");
    assert_eq!(subjects("", "use shop::Shout; 'a'.shout();"), "Shout");
    assert_eq!(subjects("use shop::Shout;", "assert_eq!(1, 2);"), "");
    assert_eq!(subjects("use std::fmt::Write;", "String::new().write_char('a');"), "");
    assert_eq!(subjects("use shop::Cart; fn other() { Cart; }", "'a'.len_utf8();"), "");
}

fn hidden_tests_leave_the_implementation() {
    let library =
        "/// Kept.\npub fn one() {}\n\n// Tells all.\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn secret() {}\n}\n";
    let sandbox =
        package(&[("src/lib.rs", library), ("tests/all.rs", "#[test] fn secret() {}"), ("src/plain.rs", "fn f() {}")]);
    let tree = Tree::open(&sandbox.root);
    let hidden = |file| stack::named("cargo").unwrap().hide_tests(&tree, "", file).unwrap().map(|edit| edit.content);
    assert_eq!(hidden("src/lib.rs"), Some(Some(b"/// Kept.\npub fn one() {}\n\n".to_vec())));
    assert_eq!((hidden("tests/all.rs"), hidden("src/plain.rs")), (Some(None), None));
}

fn code_after_a_hidden_test_stays_on_its_line() {
    let library = "fn one() {}\n\n// Tells all.\n#[test]\nfn secret() {\n}\n\n#[test]\nfn secret_too() {}\nfn two() {}\n\
        #[test]\nfn secret_still() {}\n\nfn three() {}\n";
    let sandbox = package(&[("src/lib.rs", library)]);
    let edit = stack::named("cargo").unwrap().hide_tests(&Tree::open(&sandbox.root), "", "src/lib.rs").unwrap();
    let hidden = String::from_utf8(edit.unwrap().content.unwrap()).unwrap();
    let code: Vec<_> = (1..).zip(hidden.lines()).filter(|(_, line)| !line.is_empty()).collect();
    assert_eq!(code, [(1, "fn one() {}"), (10, "fn two() {}"), (14, "fn three() {}")]);
}

fn a_suite_is_reported_by_name() {
    let sandbox = Sandbox::with_files(&[
        ("Cargo.toml", MANIFEST),
        ("src/lib.rs", "/// ```\n/// shop::one();\n/// ```\npub fn one() {}\n#[test] fn fails() { panic!() }"),
        ("tests/all.rs", "#[test] fn passes() {}"),
    ]);
    let (tree, cache) = (Tree::open(&sandbox.root), sandbox.outside().join("state"));
    let session = Session::new(&tree, Config::default().into(), "cargo", "", &[], cache).unwrap();
    let suite = stack::named("cargo").unwrap().run_suite(&session).unwrap();
    assert_eq!(Vec::from_iter(suite.passed), ["doc src/lib.rs - one", "test=all passes"], "{}", suite.log);
    assert_eq!((Vec::from_iter(suite.failed), suite.broken), (vec!["lib fails".to_owned()], None));
}

fn a_test_that_lacks_its_input_has_not_reached_the_code() {
    let tests = "#[test] fn fails() { shop::open() }\n#[test] fn errs() { std::fs::read(\"missing\").unwrap(); }";
    let library = "pub fn open() { std::fs::read(\"missing\").unwrap(); }";
    let sandbox = Sandbox::with_files(&[("Cargo.toml", MANIFEST), ("src/lib.rs", library), ("tests/all.rs", tests)]);
    let tests = ["fails", "errs"].map(|name| LockedTest {
        id: name.into(),
        file: "tests/all.rs".into(),
        selector: format!("test=all {name}"),
        ..LockedTest::default()
    });
    let (tree, cache) = (Tree::open(&sandbox.root), sandbox.outside().join("state"));
    let session = Session::new(&tree, Config::default().into(), "cargo", "", &tests, cache).unwrap();
    let run = stack::named("cargo").unwrap().run(&session).unwrap();
    assert_eq!(
        run.receipts.iter().map(|receipt| receipt.outcome).collect::<Vec<_>>(),
        [Outcome::Failed, Outcome::Errored]
    );
}

fn a_cargo_that_does_not_work_has_a_remedy() {
    let sandbox = package(&[("src/lib.rs", "")]);
    sandbox.write(".forge/config.toml", "[runner.cargo]\ncommand = [\"false\"]\n");
    sandbox.forge("doctor").fails().says("repair the Rust toolchain");
}
