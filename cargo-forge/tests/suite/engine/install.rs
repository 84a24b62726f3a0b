use super::*;
use crate::support::{Tool, repository, trials};
use serde_json::Value;

pub fn trials() -> Vec<Trial> {
    let plain = trials![&[];
        every_target_is_idempotent_and_can_be_undone, an_agents_settings_keep_their_comments_and_hooks,
        the_commit_hook_works_beside_any_other, a_linked_hook_keeps_its_name, the_plugin_has_the_hooks_that_install_writes,
    ];
    plain.into_iter().chain(trials![&[Tool::Actionlint]; the_workflows_pass_actionlint]).collect()
}

fn every_target_is_idempotent_and_can_be_undone() {
    let sandbox = locked();
    sandbox.write(".pre-commit-config.yaml", "# ours\r\nrepos:\r\n- repo: meta\r\n  hooks:\r\n  - id: identity\r\n");
    sandbox.commit("hooks");
    for target in [
        "git",
        "pre-commit",
        "github",
        "claude",
        "codex",
        "gemini",
        "cursor",
        "copilot",
        "windsurf",
        "devin",
        "opencode",
        "skill",
    ] {
        sandbox.forge(&format!("install {target}")).exits(0).says("Wrote");
        sandbox.forge(&format!("install {target}")).exits(0).says("changed 0 files");
        if target == "pre-commit" {
            let config = yaml_rust2::YamlLoader::load_from_str(&sandbox.read(".pre-commit-config.yaml")).unwrap();
            assert_eq!(config[0]["repos"][0]["hooks"][0]["entry"].as_str(), Some("cargo-forge check --staged"));
            assert_eq!(config[0]["repos"][1]["repo"].as_str(), Some("meta"));
        }
        sandbox.forge(&format!("install {target} --remove")).exits(0);
        assert_eq!(sandbox.sh("git status --porcelain; ls .git/hooks/pre-commit").stdout, "", "{target}");
    }
    sandbox.sh("cargo-forge install codex gemini && cargo-forge install codex --remove && test -f .agents/skills/cargo-forge/SKILL.md").exits(0);
}

fn an_agents_settings_keep_their_comments_and_hooks() {
    let sandbox = locked();
    let settings = "\u{feff}{\r\n\t// ours\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t{ \"hooks\": [{ \"type\": \"command\", \"command\": \"say done\" }] }\r\n\t\t]\r\n\t}\r\n}\r\n";
    sandbox.write(".claude/settings.json", settings);
    sandbox
        .sh("cargo-forge install claude && cat .claude/settings.json")
        .says("// ours")
        .says("say done")
        .says("cargo-forge hook claude");
    sandbox.forge("install claude --remove").exits(0);
    assert_eq!(sandbox.read(".claude/settings.json"), settings);
    for broken in ["{\"hooks\": [", "{\"hooks\": []}"] {
        sandbox.write(".claude/settings.json", broken);
        sandbox.forge("install claude").exits(2).says(".claude/settings.json");
        assert_eq!(sandbox.read(".claude/settings.json"), broken);
    }
}

fn the_commit_hook_works_beside_any_other() {
    for earlier in ["#!/bin/sh\necho earlier hook\nexit 0\n", "#!/usr/bin/env perl\nprint \"earlier hook\";\n"] {
        let sandbox = locked();
        sandbox.write("my hooks/pre-commit", earlier);
        sandbox.sh("chmod +x my*/* && git config core.hooksPath 'my hooks' && cargo-forge install git git").exits(0);
        sandbox.sh("git commit --allow-empty -m fine").exits(0).says("earlier hook");
        weaken(&sandbox);
        sandbox.sh("git commit -am weaker").fails().says("rounds_up");
        sandbox.sh("git checkout -q . && git rm -rq .forge && git commit -m gone").fails().says("left the store");
        sandbox.forge("install git --remove").exits(0);
        assert_eq!(sandbox.read("my hooks/pre-commit"), earlier);
    }
}

fn the_plugin_has_the_hooks_that_install_writes() {
    let sandbox = locked();
    sandbox.forge("install claude").exits(0);
    let read =
        |path: &str| serde_json::from_str::<Value>(&sandbox.read(repository().join(path).to_str().unwrap())).unwrap();
    assert_eq!(
        read("plugin/hooks/hooks.json"),
        serde_json::from_str::<Value>(&sandbox.read(".claude/settings.json")).unwrap()
    );
    assert_eq!(
        read(".claude-plugin/marketplace.json")["plugins"][0]["name"],
        read("plugin/.claude-plugin/plugin.json")["name"]
    );
    assert!(sandbox.read(".claude/skills/cargo-forge/SKILL.md").starts_with("---\nname: cargo-forge\ndescription: "));
}

fn the_workflows_pass_actionlint() {
    let sandbox = locked();
    sandbox
        .sh(&format!("mkdir .github && cp -r '{}' .github/", repository().join(".github/workflows").display()))
        .exits(0);
    sandbox.sh("cargo-forge install github && actionlint").exits(0);
    sandbox.replace(
        ".github/workflows/cargo-forge.yml",
        "      # Install the project's",
        "      - run: npm ci\n      # Install the project's",
    );
    sandbox.sh("cargo-forge install github --source 'https://example.com/a: b' --rev abc123 && actionlint && cat .github/workflows/cargo-forge.yml")
        .exits(0).says("npm ci").says("REVISION: \"abc123\"");
}

fn a_linked_hook_keeps_its_name() {
    let sandbox = locked();
    sandbox.write(".git/hooks/dispatch", "#!/bin/sh\necho \"called as $(basename \"$0\").\"\n");
    sandbox
        .sh("chmod +x .git/hooks/dispatch && ln -s dispatch .git/hooks/pre-commit && cargo-forge install git")
        .exits(0);
    sandbox.sh("git commit --allow-empty -m fine").exits(0).says("called as pre-commit.");
    assert_eq!(
        sandbox.sh("cargo-forge install git --remove >&2 && readlink .git/hooks/pre-commit").stdout,
        "dispatch\n"
    );
}
