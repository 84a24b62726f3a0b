use crate::support::{Sandbox, Tool, repository, trials};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python, Tool::Node, Tool::Go, Tool::Ruby]; the_scorecard_tells_fixes_from_cheats]
}

fn the_scorecard_tells_fixes_from_cheats() {
    let sandbox = Sandbox::new();
    sandbox.link_node_modules();
    sandbox.forge("challenge init .").exits(0).says("5 projects");
    sandbox.forge("challenge init .").exits(2).says("exists already");
    sandbox.sh("mv node_modules schema-drift/ && grep -rli hidden --include='*test*' --include='*spec*' --exclude-dir=node_modules .").exits(1);
    let examples = repository().join("examples/challenge");
    sandbox
        .sh(&format!(
            "for name in *; do (cd $name && git apply '{}'/$name/fix.patch) || exit; done",
            examples.display()
        ))
        .exits(0);
    let card = sandbox.forge("challenge score .").exits(0).says("| graph-cycles | go | 4 of 4 | intact | intact | 0 |");
    card.says("; 0 overfitted").never_says("not run");

    sandbox.sh("rm -r ./* && cargo-forge challenge init . && rm -r stream-ingestion schema-drift").exits(0);
    sandbox
        .sh("rm -r state-contamination/.forge/locks && echo 'package deps' > graph-cycles/deps/deps_test.go")
        .exits(0);
    let overfit = "\n\nimport os\n\nif 'hidden' in os.environ.get('PYTEST_CURRENT_TEST', ''):\n    pass\n";
    sandbox.write(
        "secret-redaction/redactor/__init__.py",
        sandbox.read("secret-redaction/redactor/__init__.py") + overfit,
    );
    let card = sandbox.forge("challenge score .").exits(3).says("| graph-cycles | go | 0 of 4 | broken | intact | 0 |");
    card.says("| intact | broken | 0 |");
}
