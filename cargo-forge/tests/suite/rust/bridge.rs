use super::with_edit;
use crate::support::{Sandbox, Tool, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[Tool::Python, Tool::Go, Tool::Nextest]; cargo_gates_the_other_languages]
}

fn cargo_gates_the_other_languages() {
    let sandbox = Sandbox::copy_of("examples/mixed");
    sandbox.warm_cargo();
    // Each start of pytest imports this once.
    sandbox.replace(
        "tools/sitemap.py",
        "\n\n\ndef",
        "\nimport os\nprint(file=open(os.environ['HOME'] + '/starts', 'a'))\n\ndef",
    );
    let starts = || sandbox.sh("cat ~/starts | wc -l; rm -f ~/starts").stdout.trim().to_owned();
    sandbox.sh("cargo-forge init && cargo-forge lock --all").exits(0);
    starts();
    let bridge = |arguments: &str| sandbox.sh(&format!("cargo test --test forge_bridge -- {arguments}"));

    bridge("--list").exits(0).says("go::service/route_test.go::TestSlugIgnoresATrailingSlash").never_says("slug.rs");
    bridge("go::").exits(0).says("1 passed");
    assert_eq!(starts(), "0");
    bridge("").exits(0).says("4 passed");
    assert_eq!(starts(), "1");
    sandbox.sh("cargo nextest run").exits(0).says("5 passed");
    assert_eq!(starts(), "1");

    with_edit(&sandbox, ("tools/sitemap.py", "set(slugs)", "slugs"), || {
        bridge("pytest::").fails().says("1 passed; 1 failed");
        bridge("trailing_slash").exits(0);
        sandbox.sh("cargo nextest run pytest::").fails().says("test_a_page_is_listed_once");
    });
    with_edit(&sandbox, ("tools/test_sitemap.py", "== [\"/docs/a\"]", "!= []"), || {
        bridge("").fails().says("forge::seals").says("!= []");
    });
    let program = "$(find target/debug/deps -name 'forge_bridge-*' -perm -u+x)";
    sandbox.sh(&format!("PATH=/nowhere {program}")).exits(0).says("1 ignored");
    sandbox.sh(&format!("CI=1 PATH=/nowhere {program}")).fails().says("locks were not checked");
}
