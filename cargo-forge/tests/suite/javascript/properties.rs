//! Seeded random tests: a formatter keeps each digest, and a mutation changes it.

use crate::support::{Sandbox, Tool, trials};
use cargo_forge::internals::seal::javascript::{Runner, Setup};
use cargo_forge::internals::seal::{Language, PartKind};
use cargo_forge::internals::tree::Tree;
use fastrand::Rng;
use forge_lock::Digest;
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    let mut trials = trials![&[Tool::Node]; prettier_keeps_every_digest];
    trials.extend(trials![&[]; every_mutation_changes_the_digest]);
    trials
}

const FILE: &str = "a.test.tsx";

/// In these forms `§` is an expression and `¶` a statement. `«a¦b»` is written as `a`, and mutates into `b`.
const LEAVES: &[&str] = &[
    "«1¦2»",
    "«0xFF¦0xFE»",
    "«1.50¦1.05»",
    "«1E3¦1E4»",
    "«'it\\'s'¦'its'»",
    "«\"a b\"¦\"a  b\"»",
    "«total¦totals»",
    "«true¦false»",
    "«null¦undefined»",
    "«/a+/gi¦/a+/g»",
    "«`one\n  two`¦`one\n    two`»",
];
const EXPRESSIONS: &[&str] = &[
    "(§ «+¦-» §)",
    "(§ «===¦==» §)",
    "(§ «&&¦||» §)",
    "(§ «??¦||» §)",
    "(«!¦-»§)",
    "(§ ? § : §)",
    "[«¦,»§, §,]",
    "({ '«key¦other»': §, short, 'a-b': § })",
    "«call¦cull»(§, §)",
    "(§)«?.¦.»length",
    "(«¦async »x => §)",
    "`a${§}« ¦»b`",
    "(new «Map¦Set»)",
    "(§ as «any¦any + 1»)",
    "(«await¦void» §)",
    "(<Row «size¦width»={§} title='t'>some« ¦»words that <b>wrap</b> here</Row>)",
];
const STATEMENTS: &[&str] = &[
    "expect(§)«¦.not».toEqual(§);",
    "«check(1);¦»check(§);",
    "if (§) {¶«} after();¦after(); }»",
    "for (const x «of¦in» §) {¶}",
    "{ const «a¦b»: number = §; }",
    "try {¶} «finally¦catch» {¶}",
    "if (§) return« ¦\n»value; ",
    "[§].«map¦some»(f);",
];

fn expand(rng: &mut Rng, form: &str, depth: usize) -> String {
    let mut text = String::new();
    for character in form.chars() {
        let forms = match character {
            '§' if depth == 0 || rng.usize(..4) == 0 => LEAVES,
            '§' => EXPRESSIONS,
            '¶' if depth == 0 => &STATEMENTS[..2],
            '¶' => STATEMENTS,
            _ => {
                text.push(character);
                continue;
            }
        };
        let form = forms[rng.usize(..forms.len())];
        text += &expand(rng, form, depth.saturating_sub(1));
    }
    text
}

/// A test from its seed, as it is and with one mutation.
fn generate(seed: u64) -> [String; 2] {
    let mut rng = Rng::with_seed(seed);
    let marked = expand(&mut rng, &format!("it('case {seed}', async () => {{ ¶ ¶ ¶ }});\n"), 3);
    let pieces: Vec<&str> = marked.split(['«', '»']).collect();
    let mutated = rng.usize(..pieces.len() / 2) * 2 + 1;
    [usize::MAX, mutated].map(|at| {
        let choose =
            |(index, piece): (usize, &&str)| piece.split('¦').nth(usize::from(index == at)).unwrap().to_owned();
        pieces.iter().enumerate().map(choose).collect()
    })
}

fn digests(sandbox: &Sandbox) -> Vec<Digest> {
    let seal = Setup::new(Runner::Jest, "").seal_file(&Tree::open(&sandbox.root), FILE).unwrap();
    seal.tests.iter().map(|test| test.parts.iter().find(|part| part.kind == PartKind::Test).unwrap().digest).collect()
}

fn file_of(count: u64, version: usize) -> Sandbox {
    Sandbox::with_files(&[(FILE, &(0..count).map(|seed| generate(seed)[version].clone()).collect::<String>())])
}

fn prettier_keeps_every_digest() {
    let sandbox = file_of(100, 0);
    let original = digests(&sandbox);
    assert_eq!(original.len(), 100);
    let styles = [
        "--print-width 30 --no-semi --single-quote --jsx-single-quote --trailing-comma none --arrow-parens avoid",
        "--print-width 200 --use-tabs --quote-props consistent --no-bracket-spacing --bracket-same-line",
        "--end-of-line crlf --experimental-ternaries",
    ];
    for style in styles {
        sandbox.sh(&format!("prettier --write {style} {FILE}")).exits(0);
        for (seed, (before, after)) in (0..).zip(original.iter().zip(digests(&sandbox))) {
            assert_eq!(*before, after, "{style} on {}", generate(seed)[0]);
        }
    }
}

fn every_mutation_changes_the_digest() {
    let [original, mutated] = [0, 1].map(|version| digests(&file_of(1_000, version)));
    assert_eq!((original.len(), mutated.len()), (1_000, 1_000));
    for (seed, (before, after)) in (0..).zip(original.iter().zip(&mutated)) {
        assert_ne!(before, after, "{:#?}", generate(seed));
    }
}
