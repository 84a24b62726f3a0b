//! Snapshots of the parts that each language seals. Each project is a text file in `tests/seals/`, in which a line
//! `== path` starts a file. After a deliberate change, run with `INSTA_UPDATE=always` and read the diff.

use super::{Part, PartKind};
use crate::locks::acquire;
use crate::locks::projects::Survey;
use crate::tree::Tree;
use std::fmt::Write;

fn describe(part: &Part) -> String {
    let free = if part.free_to_add { " (free to add)" } else { "" };
    format!("{} {} `{}` {}{free}", part.kind.as_str(), part.file, part.name, part.digest.prefix(6))
}

fn snapshot(language: &str) {
    let (root, folder) = (tempfile::tempdir().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/seals"));
    for file in std::fs::read_to_string(format!("{folder}/{language}.txt")).unwrap().split("== path ").skip(1) {
        let (path, text) = file.split_once('\n').unwrap();
        crate::files::write(&root.path().join(path), text.as_bytes()).unwrap();
    }
    let (tree, mut out) = (Tree::open(root.path()), String::new());
    let survey = Survey::of(&tree).unwrap();
    for sealed in survey.files.iter().filter_map(|file| acquire::seal(&tree, &survey, file).unwrap()) {
        writeln!(out, "{}", sealed.file).unwrap();
        sealed.seal.shared.iter().for_each(|part| writeln!(out, "  all: {}", describe(part)).unwrap());
        sealed.seal.unseen.iter().for_each(|(line, cause)| writeln!(out, "  line {line}: {cause}").unwrap());
        for (index, test) in sealed.seal.tests.iter().enumerate() {
            writeln!(out, "  {} (line {}, cases {}, {:?})", test.name, test.line, test.cases, test.condition).unwrap();
            test.parts_and_data().for_each(|part| writeln!(out, "    {}", describe(part)).unwrap());
            test.doubts.iter().for_each(|doubt| writeln!(out, "    {doubt:?}").unwrap());
            let own = test.parts.iter().filter(|part| index == 0 && part.kind == PartKind::Test);
            own.for_each(|part| writeln!(out, "    {:?}", part.tree.as_ref().unwrap()).unwrap());
        }
    }
    insta::with_settings!({ snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(language, out);
    });
}

#[test]
fn each_language_seals_what_its_tests_reach() {
    ["go", "javascript", "python", "ruby", "rust"].into_iter().for_each(snapshot);
}

#[test]
fn valid_code_is_read() {
    for (file, text) in [
        ("a.py", "for a in *b, *c: d[*e]\nf'{a:=^5}'; t'{b}'\ntype P[T = str] = T\nx = (a.\n  b)"),
        ("a.tsx", "<a href=\"?a&b=2\">A & B</a>; i < unique.length; let x: typeof import('a'); export type * from 'b'"),
        (
            "a.ts",
            "await using a = <T>b; class A { accessor x = 1; static #y }; import c from 'c' with { type: 'json' }",
        ),
        ("a.js", "// @flow\nimport type { A } from 'a'; function f(a: ?string): ?A { return a }"),
        ("a.cjs", "var await = 010; with (a) {}; if (b) return"),
        ("a.rb", "def f(*, **, &) = g(*, **, &)\nx in {a: ^(1 + 2)}\n[1].each { it }\nf(a:)\nputs <<~A, <<~B\nA\nB\n"),
        ("a.go", "package a\nvar b = new(1 + 2)\ntype C[T any] = []T\nfunc f() { for range 3 {} }"),
    ] {
        super::digest_file(file, text).unwrap();
    }
}

#[test]
fn code_that_nests_too_deeply_is_refused() {
    let nested = |open: &str, close: &str, times| format!("x = {}1{}", open.repeat(times), close.repeat(times));
    let refuse = move || {
        for file in ["a.py", "a.js", "a.rb"] {
            for text in
                [nested("[", "]", 3_000), nested("[", "]", 200_000), nested("~", "", 30_000), nested("", "+1", 30_000)]
            {
                assert!(super::digest_file(file, &text).is_err(), "{file}");
            }
        }
    };
    std::thread::Builder::new().stack_size(crate::STACK_BYTES).spawn(refuse).unwrap().join().unwrap();
}
