//! Runs the commands that the README shows. `scripts/test` is what runs this.

use crate::support::{Sandbox, repository, trials};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    trials![&[]; the_demo_runs, the_first_steps_work, every_link_in_the_manual_leads_somewhere]
}

fn shell_blocks() -> Vec<String> {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    readme.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap().to_owned()).collect()
}

fn the_demo_runs() {
    let demo = shell_blocks().swap_remove(0).lines().next().unwrap().to_owned();
    let ran =
        Sandbox::new().sh(&format!("cd '{}' && CARGO_FORGE=$(command -v cargo-forge) {demo}", repository().display()));
    ran.exits(0).says("proven").says("could not compile").says("verified: ");
}

fn the_first_steps_work() {
    let sandbox = Sandbox::copy_of("examples/rust");
    sandbox.commit("start");
    sandbox.warm_cargo();
    sandbox.sh(&format!("set -e\n{}", shell_blocks()[1])).exits(0).says("verified: ");
}

fn every_link_in_the_manual_leads_somewhere() {
    let root = repository();
    for page in cargo_forge::internals::tree::project_files(&root).iter().filter(|file| file.ends_with(".md")) {
        let text = std::fs::read_to_string(root.join(page)).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains(':')) {
            assert!(root.join(page).parent().unwrap().join(target).exists(), "{page} links to {target}");
        }
    }
}
