//! Seeded fuzzing of everything that reads what an agent may have written. `FUZZ_ROUNDS` and `FUZZ_SEED` go further.

use super::*;
use crate::support::trials;
use cargo_forge::internals::harden::lanes::reply;
use cargo_forge::internals::hook::{Agent, payload::Payload};
use cargo_forge::internals::stack::observation::Observations;
use forge_lock::store::{Decision, Lock, Part, PartKind, Record, SharedParts};

pub fn trials() -> Vec<Trial> {
    trials![&[]; a_changed_store_file_never_reads_as_another, every_name_comes_back_from_a_record, receipts_never_panic, hook_payloads_never_panic, model_replies_never_panic, audit_never_panics]
}

fn mutants(sample: &[u8], share: usize, mut check: impl FnMut(&[u8])) {
    let setting = |name: &str, default: usize| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("FUZZ_SEED", 1) as u64);
    let pieces = [
        "\n",
        "\t",
        "\\",
        "\"",
        "{",
        "}",
        "[",
        "é",
        "\0",
        "@@",
        "\\n",
        "-1",
        "99999999999999999999999",
        "../",
        "null",
        "</think>",
        "\r\n",
        "(",
        "'",
    ];
    for _ in 0..setting("FUZZ_ROUNDS", 2000) / share {
        let mut bytes = sample.to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=bytes.len());
            let range = start..(start + random.usize(..12)).min(bytes.len());
            let replacement: Vec<u8> = match random.u8(..4) {
                0 => Vec::new(),
                1 => vec![random.u8(..)],
                2 => sample[random.usize(..sample.len())..].iter().take(random.usize(..80)).copied().collect(),
                _ => random.choice(pieces).unwrap().into(),
            };
            bytes.splice(range, replacement);
        }
        check(&bytes);
    }
}

fn a_changed_store_file_never_reads_as_another() {
    let sandbox = locked();
    sandbox.forge(&format!("dispute {FIRST} --reason 'a\tb'")).exits(0);
    sandbox.replace(TESTS, "825", "u8::MAX.into()");
    sandbox.at_terminal("approve --yes", "").exits(0);
    let store = Store::load(&sandbox.root).unwrap();
    for path in sandbox.sh("ls .forge/locks/* .forge/decisions/*").stdout.lines() {
        let (name, text) = (path.rsplit('/').next().unwrap(), sandbox.read(path));
        let read = |bytes: &[u8]| {
            let record = store.parse(name, bytes).ok().map(|stored| stored.record);
            (
                record,
                SharedParts::parse(name, bytes).ok(),
                Decision::parse(name, bytes).ok().map(|(decision, _)| decision),
            )
        };
        let original = read(text.as_bytes());
        let place = |part: &Part| {
            let mut lists = store.shared.iter();
            lists
                .find_map(|(name, list)| Some((name.as_str(), list.0.iter().position(|other| **other == *part)?)))
                .unwrap()
        };
        let records = original.0.iter().map(|record| record.render(place));
        let mut written =
            records.chain(original.1.iter().map(SharedParts::render)).chain(original.2.iter().map(Decision::render));
        assert_eq!(written.next(), Some((name.to_owned(), text.clone())));
        mutants(text.as_bytes(), 1, |bytes| assert!([(None, None, None), original.clone()].contains(&read(bytes))));
    }
}

fn every_name_comes_back_from_a_record() {
    let names = [
        "^",
        "12^a^3",
        "=*",
        "50% of é",
        "Big cart é::adds one",
        "Big cart é::adds",
        "def Big cart é.adds",
        "a\tb\\",
        " ",
    ];
    for (name, other) in names.iter().flat_map(|name| names.iter().map(move |other| (*name, *other))) {
        let part = |kind, name: &str| {
            let digest = forge_lock::Digest::of(name).short();
            std::sync::Arc::new(Part {
                file: "file".into(),
                kind,
                name: name.into(),
                digest,
                since: 0,
                hint: String::new(),
            })
        };
        let lock = |name: &str, selector: &str, parts| Lock {
            name: name.into(),
            selector: selector.into(),
            parts,
            ..Lock::default()
        };
        let record = Record {
            file: "file".into(),
            parts: vec![part(PartKind::Support, name), part(PartKind::Support, other), part(PartKind::Test, other)],
            locks: vec![lock(name, other, vec![0, 2]), lock(other, name, vec![1])],
            ..Record::default()
        };
        let (file, text) = record.render(|_| unreachable!("every part is in the test file"));
        assert_eq!(Record::parse(&file, text.as_bytes(), &mut |_| None), Ok(record), "{text}");
    }
}

fn receipts_never_panic() {
    let sandbox = Sandbox::new();
    let sample = b"{\"test\":\"a.py::t\",\"case\":\"1\",\"event\":\"failed\",\"detail\":\"x\"}\n";
    mutants(sample, 2, |bytes| {
        ["1.v2.jsonl", "2.jsonl"].iter().for_each(|name| sandbox.write(name, bytes));
        let seen = Observations::read(&sandbox.root).map(|it| it.0).unwrap_or_default();
        assert!(
            seen.iter()
                .filter_map(|it| it.outcome())
                .all(|(outcome, _)| outcome > cargo_forge::internals::stack::Outcome::Passed)
        );
    });
}

fn hook_payloads_never_panic() {
    let patch = r#"{"tool_name":"apply_patch","tool_input":{"command":"*** Update File: a\n@@ one\n two\n-three\n+é\n@@\n+end\n*** End of File\n*** Add File: b\n+x"}}"#;
    let edit =
        r#"{"toolName":"edit","toolArgs":"{\"path\":\"a\",\"edits\":[{\"old_str\":\"two\",\"new_str\":\"é\"}]}"}"#;
    for sample in [patch, edit] {
        let mut followed = 0;
        mutants(sample.as_bytes(), 1, |bytes| {
            let writes = Payload::parse(Agent::Codex, None, bytes).map(|payload| payload.writes).unwrap_or_default();
            followed +=
                writes.iter().filter_map(|write| write.change.result(Some(b"one\ntwo\nthree\n".to_vec()))).count();
        });
        assert!(followed > 0);
    }
}

fn model_replies_never_panic() {
    let sample = r#"<think>{"findings": 1</think> Sure: {"findings":[{"title":"é","line":"7","test":null}],"edits":[{"path":"a","replace":"b"}]}"#;
    let mut understood = 0;
    mutants(sample.as_bytes(), 1, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let text = reply::without_reasoning(&text);
        understood +=
            usize::from(reply::claims(text).is_ok() & reply::remarks(text).is_ok() & reply::work(text).is_ok());
    });
    assert!(understood > 0);
}

fn audit_never_panics() {
    let sandbox = Sandbox::new();
    let (tree, config) =
        (cargo_forge::internals::tree::Tree::open(&sandbox.root), cargo_forge::internals::config::Config::default());
    for (path, cases) in super::audit::CASES.map(|(_, path, cases)| (path, cases)) {
        let mut found = 0;
        mutants(cases.as_bytes(), 400, |bytes| {
            let change = [cargo_forge::internals::audit::ChangedFile::new(path, None, Some(bytes))];
            found += cargo_forge::internals::audit::audit(&tree, &change, &[], &config).unwrap().len();
        });
        assert!(found > 0);
    }
}
