//! Properties of digests, on tests that a seeded generator writes.

use crate::support::{Sandbox, Tool, trials};
use cargo_forge::internals::files::Edit;
use cargo_forge::internals::seal::PartKind;
use cargo_forge::internals::stack;
use cargo_forge::internals::tree::Tree;
use fastrand::Rng;
use libtest_mimic::Trial;
use regex::Regex;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[]; a_mutation_changes_the_digest, punctuation_that_means_something_counts, indentation_within_brackets_is_free];
    all.extend(trials![&[Tool::Python]; formatters_keep_every_digest]);
    all
}

const ATOMS: &[&str] = &[
    "alpha",
    "beta.gamma",
    "7",
    "0XFF",
    "1_000",
    "1.E5",
    ".5j",
    "None",
    "'it\\'s'",
    "\"say \\\"hi\\\"\"",
    "U'é'",
    "'\\xAB\\N{em dash}'",
    "RB'\\d'",
    "'a' \"b\"",
    "F'{alpha!r:>{beta}} {{'",
    "f'{ alpha + 1 }'",
    "'''x\"y'''",
    "()",
    "...",
];
/// `#` stands for an expression.
const EXPRESSIONS: &[&str] = &[
    "(#)",
    "(#,)",
    "(# , #)",
    "[#,#,]",
    "{#:#, **alpha}",
    "{#}",
    "(# + #)",
    "(# * #)",
    "(#**#)",
    "(-#)",
    "(not #)",
    "(# < # <= #)",
    "(# and # or #)",
    "(# if # else #)",
    "(# not in #)",
    "alpha(#, key = #)",
    "alpha(*#)",
    "alpha[#]",
    "alpha[# :#, ::2]",
    "alpha[#,]",
    "alpha.method(#).other(#)",
    "[# for item in # if #]",
    "alpha(# for one, two in #)",
    "(lambda one, two=#: #)",
];
const STATEMENTS: &[&str] = &[
    "assert # == #",
    "assert (# != #), #",
    "value = #",
    "alpha((named := #))",
    "value = (await alpha(#))",
    "(one, two) = #, #",
    "one, = #,",
    "value += #",
    "alpha(#); beta(#)",
    "del (alpha[#]), beta",
    "return (#)",
    "value: int = (#)",
    "raise alpha(#) from beta",
    "alpha[#] = beta = \\\n #",
];
const OPENERS: &[&str] = &[
    "if (#):",
    "for (one, two) in #, #:",
    "while #:",
    "with alpha(#) as one, beta(#):",
    "with (alpha(#)):",
    "async with alpha(#):",
];

fn fill(rng: &mut Rng, choices: &[&str], depth: u32) -> String {
    let mut pieces = rng.choice(choices).unwrap().split('#');
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |text, piece| {
        let inner = if depth == 0 || rng.u8(..3) == 0 { ATOMS } else { EXPRESSIONS };
        text + &fill(rng, inner, depth.saturating_sub(1)) + piece
    })
}

/// A block, a statement that could be indented into it, and an assertion with a literal, an operator and a name.
fn body(rng: &mut Rng) -> Vec<String> {
    let mut lines = vec![format!("    {}", fill(rng, OPENERS, 2))];
    lines.extend(["        ", "        ", "    "].map(|indent| format!("{indent}{}", fill(rng, STATEMENTS, 3))));
    lines.push(format!("    assert alpha({}) == 7", fill(rng, EXPRESSIONS, 2)));
    lines
}

fn module(bodies: &[Vec<String>]) -> String {
    bodies.iter().enumerate().map(|(at, lines)| format!("async def test_{at}():\n{}\n", lines.join("\n"))).collect()
}

fn digests(text: &str) -> Vec<String> {
    let tree = Tree::open("/no/such/folder".as_ref()).edited([Edit::write("test_a.py", text)]);
    let seal = stack::named("pytest").unwrap().language(&tree, "").unwrap().seal_file(&tree, "test_a.py").unwrap();
    let parts = seal.tests.iter().flat_map(|test| &test.parts);
    parts.filter(|part| part.kind == PartKind::Test).map(|part| part.digest.to_string()).collect()
}

fn formatters_keep_every_digest() {
    let mut rng = Rng::with_seed(1);
    let bodies: Vec<_> = (0..150).map(|_| body(&mut rng)).collect();
    let (source, sandbox) = (module(&bodies), Sandbox::new());
    let original = digests(&source);
    assert_eq!(original.len(), bodies.len());
    for formatter in [
        "black -q --fast -l 70",
        "ruff format --line-length 20",
        "ruff format --line-length 88 --preview --target-version py313",
        "ruff format --line-length 300 --config format.skip-magic-trailing-comma=true",
        "ruff format --config \"format.quote-style='single'\" --config \"format.indent-style='tab'\"",
    ] {
        sandbox.write("test_a.py", &source);
        sandbox.sh(&format!("{formatter} test_a.py")).exits(0);
        let formatted = sandbox.read("test_a.py");
        assert_ne!(formatted, source);
        let now = digests(&formatted);
        assert_eq!(now.len(), original.len());
        for (at, test) in formatted.split("async def ").skip(1).enumerate() {
            assert!(now[at] == original[at], "{formatter} changed\n{}\ninto\n{test}", bodies[at].join("\n"));
        }
    }
}

fn a_mutation_changes_the_digest() {
    let swaps = [(r"\b7\b", "8"), (r"say|it\\", "to\\"), (r" (==|\+|\*|and) ", " - "), (r"\b(alpha|beta)\b", "delta")];
    let swaps = swaps.map(|(pattern, to)| (Regex::new(pattern).unwrap(), to));
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let lines = body(&mut rng);
        let mut versions = vec![lines.clone(); 3];
        versions[1][3].insert_str(0, "    ");
        versions[2].remove(rng.usize(1..lines.len()));
        let text = lines.join("\n");
        for (pattern, to) in &swaps {
            let places: Vec<_> = pattern.find_iter(&text).collect();
            versions
                .extend(rng.choice(places).map(|at| vec![format!("{}{to}{}", &text[..at.start()], &text[at.end()..])]));
        }
        let original = digests(&module(&versions[..1]));
        for mutant in &versions[1..] {
            assert_ne!(digests(&module(std::slice::from_ref(mutant))), original, "{text}\n{}", mutant.join("\n"));
        }
    }
}

fn punctuation_that_means_something_counts() {
    let digest = |line: &str| digests(&format!("def test_a():\n    {line}\n"));
    for (one, other) in [
        ("assert (x)", "assert (x,)"),
        ("assert x, y", "assert (x, y)"),
        ("a[x]", "a[x,]"),
        ("x = a", "x, = a"),
        ("(a + b) * c", "a + b * c"),
        ("f('a', 'b')", "f('a' 'b')"),
        ("f('\\n')", "f(r'\\n')"),
        ("f('a')", "f(b'a')"),
        ("f('{a}')", "f(f'{a}')"),
        ("f(1)", "f(1.0)"),
        ("f(a[1:])", "f(a[:1])"),
    ] {
        assert_ne!(digest(one), digest(other), "{one} against {other}");
    }
}

fn indentation_within_brackets_is_free() {
    let ragged = "def test_a():\n    assert ('#(' and\n# it's (\nb.\n  c)\n    d()\n";
    assert_eq!(digests(ragged), digests("def test_a():\n    assert '#(' and b.c\n    d()\n"));
}
