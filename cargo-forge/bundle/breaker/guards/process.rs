use std::process::Command;

/// Runs `work` in a second process of this test, since a crash would end every test in this one.
fn must_not_crash(test: &str, work: fn()) {
    if std::env::var_os("IN_CHILD_PROCESS").is_some() {
        return work();
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args([test, "--exact", "--include-ignored", "--test-threads=2"]);
    child.env("IN_CHILD_PROCESS", "1").env_remove("FORGE_RUN");
    let output = child.output().unwrap();
    assert!(output.status.success(), "the call crashed its process ({})", output.status);
    assert!(String::from_utf8_lossy(&output.stdout).contains(test), "the test did not run");
}
