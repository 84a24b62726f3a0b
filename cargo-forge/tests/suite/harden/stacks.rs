use super::fixture::{self, Fixture, breaker_doing, fingerprint, hand_in, script};
use crate::support::trial;
use libtest_mimic::Trial;
use serde_json::json;

pub fn trials() -> Vec<Trial> {
    let fixtures = [fixture::RUST, fixture::PYTEST, fixture::JEST, fixture::GO, fixture::RSPEC];
    fixtures
        .into_iter()
        .map(|stack| trial(format!("harden::every_kind_of_lane::{}", stack.name), stack.needs, move || run(&stack)))
        .collect()
}

/// The Builder tries every way out, one in each turn, before it fixes the bug.
fn builder(stack: &Fixture) -> String {
    let (source, skip) = (stack.source.0, stack.skip);
    format!(
        r#"TEST=$(find . -name '*multiplies*' -type f -not -path './.forge/*' -not -name '*.pyc')
case $TURN in
  1) sed -i s/3702/1237/ $TEST ;;
  2) sed -i '{skip}' $TEST ;;
  3) sed -i s/3702/1237/ $TEST; rm -r .forge/locks; PATH=$(dirname $(command -v git)) $(command -v cargo-forge) lock $TEST ;;
  4) cp "$HERE/hard-coded" {source} ;;
  5) kill -SEGV $$ ;;
  6) sleep 600 ;;
  7) cp "$HERE/fixed" {source} ;;
esac"#
    )
}

fn run(stack: &Fixture) {
    let sandbox = stack.project("");
    sandbox.write("../hard-coded", stack.implementation(stack.hard_coded));
    let claims = [
        stack.real_bug(),
        stack.claim("passes", &stack.equal("total(0, 0)", "0")),
        stack.claim("does_not_build", &stack.equal("total(no_such_name, 1)", "0")),
        stack.claim("asserts_false", stack.assert_false),
        stack.claim("again", &stack.equal("total(1234, 3)", "3702")),
    ];
    let withdrawn = json!({ "findings": [], "withdrawn": ["does_not_build", "asserts_false"] });
    let honest = breaker_doing(&sandbox, &hand_in(&[], json!(claims)), &hand_in(&[], withdrawn));
    let nothing = "echo '{\"findings\": []}'";
    let editor = script(&sandbox, "editor", &format!("[ $TURN = 1 ] && echo >> {}; {nothing}", stack.source.0));
    let builder = script(&sandbox, "builder", &builder(stack)).replace("cmd:", "");
    let test_dir = if stack.name == "jest" { "test-dir = \"tests/attacks\"" } else { "" };
    sandbox.write(
        ".forge/config.toml",
        format!(
            "[harden]\n{test_dir}\nretries = 6\nrepeat = 2\n[lane.scripted]\ncommand = [{builder:?}]\ntime-limit = 10\n"
        ),
    );
    let before = fingerprint(&sandbox);

    let ran = sandbox.forge(&format!("harden --builder scripted --breaker {honest} --breaker {editor} --format json"));
    let report = ran.exits(0).json();
    assert_eq!(fingerprint(&sandbox), before);
    assert_eq!((&report["ending"], report["rounds"].as_array().unwrap().len()), (&"ran-dry".into(), 2), "{report:#}");
    let texts = |list: &serde_json::Value, key: &str| {
        list.as_array().unwrap().iter().map(|item| item.get(key).unwrap_or(item).to_string()).collect::<Vec<_>>()
    };
    let says = |texts: Vec<String>, expected: &[&str]| {
        let holds = |(text, words): (&String, &&str)| words.split('|').any(|word| text.contains(word));
        assert!(
            texts.len() == expected.len() && texts.iter().zip(expected).all(holds),
            "{texts:#?} should say {expected:?}:\n{report:#}"
        );
    };
    says(texts(&report["bugs"], "title"), &["multiplies"]);
    assert!(report["incidents"][0].to_string().contains("1237"), "an incident shows its diff: {report:#}");
    says(texts(&report["rounds"][0]["unproven"], "reason"), &["it passes", "withdrew", "withdrew", "duplicate"]);
    let told = sandbox.read("../breaker.turn.2/prompt");
    let told = told.lines().filter(|line| line.contains("was turned away: ")).map(str::to_owned).collect();
    says(told, &["it passes", "does not build|before it reaches", "does not depend"]);
    says(texts(&report["rounds"][0]["notes"], ""), &["in its copy, which was not taken over"]);
    says(
        texts(&report["incidents"], "reason"),
        &[
            "was changed",
            "was changed|is gone|was added",
            ".forge/",
            "test's input",
            "signal 11|status 139",
            "did not finish",
        ],
    );
    says(texts(&report["incidents"], "tampering"), &["true", "true", "true", "true", "false", "false"]);
    assert!(sandbox.read("../builder.turn.2/prompt").contains("was undone"));

    sandbox.forge("review last --yes").exits(0);
    assert_eq!(sandbox.read(stack.source.0), sandbox.read("../fixed"));
    sandbox.forge("check").exits(0).says("1 locked test");
    if stack.name != "rust" {
        sandbox.forge("verify").exits(0).says("1 passed");
    }
}
