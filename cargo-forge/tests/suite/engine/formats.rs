use super::*;
use crate::support::{Tool, trials};

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python]; hostile_text_stays_text_in_every_format]
}

fn hostile_text_stays_text_in_every_format() {
    let sandbox = wired();
    let file = "tests/a,b%0A<i>&.rs";
    sandbox.write(file, TEST_TEXT);
    sandbox.forge("lock --all").exits(0);
    sandbox.replace(file, ", 83)", ", 82, \"\u{1b}[2J]]></failure>\n::error::forged\n\n[link](x) <script>\u{202e}\")");

    sandbox.forge("check").exits(3).never_says("\u{1b}").never_says("\u{202e}");
    assert_eq!(sandbox.forge("check --format json").exits(3).json()["findings"][0]["place"]["file"], file);

    let github = sandbox.sh("GITHUB_STEP_SUMMARY=../summary cargo-forge check --format github").exits(3).stdout;
    let (annotations, rest) = github.split_once("::stop-commands::").unwrap();
    assert!(
        annotations.starts_with("::error file=tests/a%2Cb%250A<i>&.rs,line=9,") && annotations.lines().count() == 1,
        "{github}"
    );
    assert!(rest.ends_with(&format!("::{}::\n", rest.lines().next().unwrap())));
    assert!(sandbox.read("../summary").contains("&lt;script&gt;") && !sandbox.read("../summary").contains("<script>"));

    let read_xml = "import sys, xml.etree.ElementTree as tree; print(tree.parse(sys.stdin).find('.//failure').text)";
    sandbox.sh(&format!("cargo-forge check --format junit | python -c \"{read_xml}\"")).exits(0).says("]]></failure>");

    let sarif = sandbox.forge("check --format sarif").exits(3).json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], sarif["runs"][0]["tool"]["driver"]["rules"][0]["id"]);
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "tests/a%2Cb%250A%3Ci%3E%26.rs");
    assert!(result["message"]["text"].as_str().unwrap().contains("\\[link\\](x)"));
}
