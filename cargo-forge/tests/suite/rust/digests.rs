//! What the digest of an item does and does not depend on.

use crate::support::{Sandbox, trials};
use forge_lock::Digest;
use forge_lock::rust::{Source, TokenKind};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        released_digests_stay_as_they_are,
        spellings_that_a_formatter_chooses_between_have_one_digest,
        lookalikes_have_different_digests,
        any_layout_keeps_a_digest,
        any_changed_literal_operator_or_name_changes_it,
        mangled_source_never_panics,
    ]
}

fn digest(text: &str) -> Digest {
    let source = Source::parse(text.into()).unwrap();
    source.canonical(&source.items[1]).digest
}

fn in_a_test(body: &str) -> Digest {
    digest(&format!("#[test] fn t() {{ {body} }}"))
}

/// A change here breaks every user's locks. Raise `SCHEME` with it.
fn released_digests_stay_as_they_are() {
    let golden = [
        ("#[test] fn adds() { assert_eq!(add(1, 2), 3); }", "4c70c754a877f37c"),
        (
            "#[adversarial] async fn t() -> Result<(), E> { let (a,) = f(|x| x * 2.5, b\"\\0\").await?; Ok(a) }",
            "ad15e933928b9fda",
        ),
        ("macro_rules! near { ($a:expr, $b:expr) => { assert!(($a - $b).abs() < 1e-9) }; }", "0ebbb744990ed12d"),
        ("#[derive(Debug)] struct Row<T> { name: &'static str, cells: [T; 3] }", "d1070e982a381f31"),
        ("#[cfg(all(test, unix))] mod tests {}", "76a8875d88108c7f"),
    ];
    assert_eq!(golden.map(|(text, _)| digest(text).prefix(16)), golden.map(|(_, digest)| digest));
    assert_eq!(cargo_forge::internals::seal::revision("cargo"), 3);
}

fn spellings_that_a_formatter_chooses_between_have_one_digest() {
    for (first, second) in [
        ("f(a, b,);", "f(a, b);"),
        ("f(|x| { x + 1 });", "f(|x| x + 1);"),
        ("match x { | 1 => { a() } _ => b(), }", "match x { 1 => a(), _ => { b() } }"),
        ("let v = vec!(1, 2,);", "let v = vec![1, 2];"),
        ("let p = P { x: x };", "let p = P { x };"),
        ("let n = ((a + b));", "let n = a + b;"),
        ("use a::{c, b};", "use a::b; use a::c;"),
        ("let s = r#\"a\"#;", "let s = \"a\";"),
        ("let n = 0xff + 1_000;", "let n = 0xFF + 1000;"),
        ("if x { return }", "if x { return; }"),
        ("#[allow(unused)] /// Why.\nlet x = 1;", "let x = 1; // Why.\n"),
    ] {
        assert_eq!(in_a_test(first), in_a_test(second), "{first}");
    }
}

fn lookalikes_have_different_digests() {
    for (first, second) in [
        ("f((x,));", "f((x));"),
        ("m!((x,));", "m!((x));"),
        ("f(a && b);", "f(a & &b);"),
        ("f((a + b) * c);", "f(a + b * c);"),
        ("f(|| { g(); });", "f(|| g());"),
        ("f(\"a b\");", "f(\"a  b\");"),
        ("f(1u8);", "f(1);"),
        ("f(1.0);", "f(1);"),
        ("#[cfg(any())] assert!(x);", "assert!(x);"),
    ] {
        assert_ne!(in_a_test(first), in_a_test(second), "{first}");
    }
}

fn expression(random: &mut fastrand::Rng, depth: u32) -> String {
    let form = if depth == 0 { random.u32(..3) } else { random.u32(..12) };
    let (number, operator) = (random.u32(..1000), ["+", "-", "*", "&", "|"][random.usize(..5)]);
    let mut inner = || expression(random, depth - 1);
    match form {
        0 => number.to_string(),
        1 => format!("name_{number}"),
        2 => format!("\"text {number}\""),
        3 => format!("({} {operator} {})", inner(), inner()),
        4 => format!("name_call({}, {})", inner(), inner()),
        5 => format!("name_list.name_map(|name_x| {}).name_sum()", inner()),
        6 => format!("vec![{}, {}]", inner(), inner()),
        7 => format!("({},)", inner()),
        8 => format!("(match name_key {{ {number} => {}, _ => {} }})", inner(), inner()),
        9 => format!("(if name_flag {{ {} }} else {{ {} }})", inner(), inner()),
        10 => format!("Point {{ name_x: {}, name_y: {} }}", inner(), inner()),
        _ => format!("[{}, {}]", inner(), inner()),
    }
}

fn generated_tests(seed: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let test = |index| {
        let [value, got, want] = [3, 3, 2].map(|depth| expression(&mut random, depth));
        format!("#[test]\nfn test_{index}() {{ let name_value = {value}; assert_eq!({got}, {want}); }}\n")
    };
    (0..200).map(test).collect()
}

fn any_layout_keeps_a_digest() {
    let text = generated_tests(1).concat();
    let digests = |text: &str| {
        let source = Source::parse(text.into()).unwrap();
        source.items.iter().map(|item| source.canonical(item).digest).collect::<Vec<_>>()
    };
    let expected = digests(&text);
    for config in ["max_width=40", "max_width=70,hard_tabs=true", "max_width=200,use_small_heuristics=Max"] {
        let formatted = Sandbox::new().sh_with_input(&format!("rustfmt --config {config}"), &*text).exits(0).stdout;
        assert_ne!(formatted, text);
        assert!(digests(&formatted) == expected, "rustfmt with {config} changed a digest");
    }
}

fn any_changed_literal_operator_or_name_changes_it() {
    let mut random = fastrand::Rng::with_seed(2);
    for text in generated_tests(3) {
        let source = Source::parse(text.as_str().into()).unwrap();
        let other = |at: usize| match (source.tokens[at].kind, source.at(at)) {
            (TokenKind::Text, word) => Some(word.replace("text", "Text")),
            (TokenKind::Literal, word) => Some(format!("{word}1")),
            (_, "+" | "-" | "*" | "&") => Some("^".to_owned()),
            (_, word) => word.starts_with("name_").then(|| format!("{word}x")),
        };
        let changes: Vec<_> = (0..source.tokens.len()).filter_map(|at| Some((source.tokens[at], other(at)?))).collect();
        for (token, word) in random.choose_multiple(changes, 5) {
            let changed = [&text[..token.start], &word, &text[token.end..]].concat();
            assert_ne!(digest(&changed), digest(&text), "{changed}");
        }
    }
}

fn mangled_source_never_panics() {
    use cargo_forge::internals::files::Edit;
    use cargo_forge::internals::seal::{Language, rust::Rust};
    let sandbox = Sandbox::with_files(&[super::seals::FILES, &[("Cargo.toml", super::MANIFEST)]].concat());
    let (mut random, mut sealed) = (fastrand::Rng::with_seed(4), 0);
    let original = Source::parse(sandbox.read("tests/orders.rs").into()).unwrap();
    let is_loose = |at: &usize| !matches!(original.tokens[*at].kind, TokenKind::Open | TokenKind::Close);
    let loose: Vec<usize> = (0..original.tokens.len()).filter(is_loose).collect();
    for _ in 0..150 {
        let mut words: Vec<&str> = (0..original.tokens.len()).map(|at| original.at(at)).collect();
        for _ in 0..3 {
            let odd = ["", "use", "#", "::", "!", "$", "'é", "fn", "super", "*", "\"é{\"", "mod", "impl", "for", "()"];
            words[loose[random.usize(..loose.len())]] = odd[random.usize(..odd.len())];
        }
        let tree = cargo_forge::internals::tree::Tree::open(&sandbox.root)
            .edited([Edit::write("tests/orders.rs", words.join(" "))]);
        sealed += usize::from(Rust { project: String::new() }.seal_file(&tree, "tests/orders.rs").is_ok());
    }
    assert!(sealed > 10, "only {sealed} mangled files got as far as being sealed");
}
