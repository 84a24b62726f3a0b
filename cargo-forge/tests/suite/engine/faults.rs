use super::*;
use crate::support::{Tool, trials};

pub fn trials() -> Vec<Trial> {
    let plain = trials![&[];
        a_damaged_store_is_named_and_restored, an_unreadable_test_file_never_passes, a_link_out_of_the_repository_is_refused,
        sixteen_locks_at_once_all_land, a_kill_at_any_point_leaves_a_sound_store, the_limits_on_size_and_nesting_are_refused_quickly,
    ];
    plain.into_iter().chain(trials![&[Tool::Bubblewrap]; a_full_disk_or_a_read_only_tree_loses_nothing]).collect()
}

fn a_damaged_store_is_named_and_restored() {
    let sandbox = locked();
    let record = sandbox.sh("printf %s .forge/locks/tests-money*").stdout;
    let text = sandbox.read(&record);
    let damages: [(Vec<u8>, i32, &str); 5] = [
        (text[..text.len() / 2].into(), 2, "is truncated"),
        (format!("<<<<<<< HEAD\n{text}=======\n>>>>>>> other\n").into(), 2, "merge conflict markers"),
        (vec![0xff, 0xfe, 0], 2, "not UTF-8"),
        (text.replace("keeps_zero", "keeps_one").into(), 3, "was edited"),
        (text.replacen('2', "99", 1).into(), 2, "upgrade cargo-forge"),
    ];
    for (content, code, cause) in damages {
        sandbox.write(&record, &content);
        for command in ["check", "verify", "status", "lock tests"] {
            sandbox.forge(command).exits(code).says(cause);
        }
        assert_eq!(std::fs::read(sandbox.root.join(&record)).unwrap(), content);
        if !cause.starts_with("upgrade") {
            sandbox.sh("cargo-forge restore && git diff --exit-code").exits(0);
        }
    }
}

fn an_unreadable_test_file_never_passes() {
    let sandbox = locked();
    for (content, cause) in [(&b"fn rounds_up( {"[..], "does not parse"), (b"// \xff\n", "UTF-8")] {
        sandbox.write(TESTS, content);
        sandbox.forge("check").exits(2).says(cause);
        sandbox.forge("restore").exits(0);
    }
}

fn a_link_out_of_the_repository_is_refused() {
    let sandbox = locked();
    sandbox.sh("cp tests/money.rs ../outside.rs && ln -s ../../outside.rs tests/linked.rs").exits(0);
    sandbox.forge("lock tests/linked.rs").fails().says("symlink");
    sandbox.sh("mv tests/linked.rs tests/money.rs").exits(0);
    sandbox.forge("check").exits(2).says("symlink");
}

fn with_files(count: usize) -> Sandbox {
    let sandbox = wired();
    (0..count)
        .for_each(|file| sandbox.write(&format!("tests/file_{file}.rs"), TEST_TEXT.replace("825", &file.to_string())));
    sandbox
}

fn sixteen_locks_at_once_all_land() {
    let sandbox = with_files(16);
    sandbox.sh("seq 0 15 | xargs -P 16 -I N sh -c 'cargo-forge lock tests/file_N.rs && cargo-forge check'").exits(0);
    sandbox.forge("check").exits(0).says("32 locked tests");
}

fn a_kill_at_any_point_leaves_a_sound_store() {
    let sandbox = with_files(60);
    sandbox.forge("lock tests/money.rs").exits(0);
    // Each kill comes once the store has grown a little, so that it falls among the writes.
    let count = "ls .forge/locks | wc -l";
    for _ in 0..8 {
        let grown = format!("while kill -0 $! 2>/dev/null && [ $({count}) -le $before ]; do :; done");
        sandbox.sh(&format!(
            "before=$({count}); cargo-forge lock --all >/dev/null & {grown}; kill -9 $! 2>/dev/null; wait"
        ));
        sandbox.forge("check").exits(0);
        sandbox.forge("status").says(FIRST);
    }
    sandbox.sh("cargo-forge lock --all && cargo-forge check").exits(0).says("122 locked tests");
}

fn a_full_disk_or_a_read_only_tree_loses_nothing() {
    let sandbox = with_files(1);
    sandbox.forge("lock tests/money.rs").exits(0);
    let read_only = "bwrap --ro-bind / / --dev /dev";
    sandbox.sh(&format!("{read_only} cargo-forge check")).exits(0);
    sandbox.sh(&format!("{read_only} cargo-forge lock tests")).exits(2).says("writable");
    let script = "cp -r . ../small/project && cd ../small/project && (cat /dev/zero > ../filler; true) \
        && ! cargo-forge lock tests && cargo-forge check && rm ../filler && cargo-forge lock tests && cargo-forge check";
    let ran = sandbox.sh(&format!(
        "mkdir ../small && bwrap --dev-bind / / --size 8000000 --tmpfs \"$(cd ../small && pwd)\" sh -c '{script}'"
    ));
    ran.exits(0).says("the disk has room").says("intact on 2 locked tests").says("intact on 4 locked tests");
}

fn the_limits_on_size_and_nesting_are_refused_quickly() {
    let sandbox = wired();
    sandbox
        .write("tests/deep.rs", format!("#[test]\nfn deep() {{ {}1{}; }}", "(".repeat(200_000), ")".repeat(200_000)));
    sandbox.forge("lock tests/deep.rs").exits(0);
    sandbox.write("py/pytest.ini", "");
    sandbox
        .write("py/test_deep.py", format!("def test_deep():\n    x = {}1{}", "(".repeat(200_000), ")".repeat(200_000)));
    sandbox.forge("lock py").exits(2).says("deeper than the limit");
    sandbox.sh("truncate -s 20M tests/large.rs").exits(0);
    assert_eq!(rules(&sandbox.forge("audit --format json").exits(1)), ["drift/unreadable"; 3]);
    sandbox.forge("lock tests/large.rs").exits(2).says("limit");
}
