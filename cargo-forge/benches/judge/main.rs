//! Measures the judge of the built-in Breaker for Rust on `sample.jsonl`, which holds failures of published crates.
//!
//! `cargo bench --bench judge` downloads each crate, reads its API, and puts its recorded failures to the judge. It prints
//! precision and recall, and the same with each rule removed. Nothing is timed, so `--profile dev` gives the same figures.
//!
//! | After `--` | Effect |
//! |---|---|
//! | `CRATE…` | Only the rows of these crates |
//! | `--rows` | Also print each row's label and rules |
//! | `draw CRATE[@VERSION]…` | Search these crates, and print their failures in a random order, as rows with no label |

mod checkout;

use cargo_forge::internals::harden::builtin::Builtin;
use checkout::Checkout;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Deserialize)]
struct Row {
    package: String,
    version: String,
    /// Model-labelled.
    label: Label,
    /// That of the judge with which the sample was drawn.
    old_verdict: OldVerdict,
    failure: Value,
    /// Those that apply to it today, as indexes into [`Builtin::RULES`].
    #[serde(skip)]
    rules: Vec<usize>,
}

#[derive(Deserialize, Debug, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Label {
    Bug,
    NotABug,
}

#[derive(Deserialize, Debug, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum OldVerdict {
    Finding,
    Suspect,
    Note,
}

fn main() -> Outcome<()> {
    let (flags, words): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    let folder = tempfile::tempdir()?;
    let scratch = folder.path().canonicalize()?;
    if let Some((_, crates)) = words.split_first().filter(|(first, _)| *first == "draw") {
        return crates.iter().try_for_each(|name| draw(&scratch, name));
    }
    let mut rows: Vec<Row> =
        include_str!("sample.jsonl").lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    rows.retain(|row| words.is_empty() || words.contains(&row.package));
    for rows in rows.chunk_by_mut(|one, other| one.package == other.package) {
        judge(&scratch, rows)?;
    }
    for row in rows.iter().filter(|_| flags.iter().any(|flag| flag == "--rows")) {
        let rules = Vec::from_iter(row.rules.iter().map(|&rule| Builtin::RULES[rule]));
        println!("{} {} {:?}, was {:?}, now {rules:?}", row.package, row.failure["site"], row.label, row.old_verdict);
    }
    if !rows.is_empty() {
        report(&rows);
    }
    Ok(())
}

fn draw(scratch: &Path, name: &str) -> Outcome<()> {
    let (package, version) = name.split_once('@').map_or((name, None), |(package, version)| (package, Some(version)));
    let checkout = Checkout::new(scratch, package, version)?;
    let mut failures = checkout.with_brief(Builtin::record_failures).map_err(|error| error.message)?;
    fastrand::Rng::with_seed(1).shuffle(&mut failures);
    for failure in failures {
        println!("{}", json!({ "package": package, "version": checkout.version, "failure": failure }));
    }
    Ok(())
}

/// `rows` are those of one crate.
fn judge(scratch: &Path, rows: &mut [Row]) -> Outcome<()> {
    eprintln!("judging {} {}", rows[0].package, rows[0].version);
    let checkout = Checkout::new(scratch, &rows[0].package, Some(&rows[0].version))?;
    let records = Vec::from_iter(rows.iter().map(|row| &row.failure));
    let verdicts =
        checkout.with_brief(|brief| Builtin::judge_records(brief, &records)).map_err(|error| error.message)?;
    for (row, rules) in rows.iter_mut().zip(verdicts) {
        row.rules = (0..Builtin::RULES.len()).filter(|&rule| rules.contains(&Builtin::RULES[rule])).collect();
    }
    Ok(())
}

fn report(rows: &[Row]) {
    let crates = |test: &dyn Fn(&Row) -> bool| {
        BTreeSet::from_iter(rows.iter().filter(|row| test(row)).map(|row| &row.package)).len()
    };
    let bugs = rows.iter().filter(|row| row.label == Label::Bug).count();
    let scores = |is_locked: &dyn Fn(&Row) -> bool| {
        let locked = rows.iter().filter(|row| is_locked(row)).count();
        let right = rows.iter().filter(|row| is_locked(row) && row.label == Label::Bug).count();
        let percent = |whole: usize| 100.0 * right as f64 / whole.max(1) as f64;
        format!("{locked} | {right} | {:.0}% | {:.0}%", percent(locked), percent(bugs))
    };
    println!("{} failures in {} crates, of which {bugs} are model-labelled as bugs.\n", rows.len(), crates(&|_| true));
    println!("| Judge | Locked | Bugs among them | Precision | Recall |\n|---|---|---|---|---|");
    let is_at_most_suspect = |row: &Row| row.rules.iter().all(|&rule| Builtin::RULES[rule].is_lifted_by_suspects());
    println!("| Today's | {} |", scores(&|row| row.rules.is_empty()));
    println!("| Today's, with `--suspects` | {} |", scores(&is_at_most_suspect));
    println!("| Old | {} |", scores(&|row| row.old_verdict == OldVerdict::Finding));
    println!("| Old, with `--suspects` | {} |", scores(&|row| row.old_verdict != OldVerdict::Note));
    println!("| No rules | {} |\n", scores(&|_| true));
    println!(
        "| Without | Locked | Bugs among them | Precision | Recall | Crates it applies to | Crates it alone decides |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (index, rule) in Builtin::RULES.iter().enumerate() {
        let (applies, decides) = (crates(&|row| row.rules.contains(&index)), crates(&|row| row.rules == [index]));
        println!("| {rule:?} | {} | {applies} | {decides} |", scores(&|row| row.rules.iter().all(|&it| it == index)));
    }
}
