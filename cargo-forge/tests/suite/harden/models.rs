use super::fixture::{PYTEST, breaker};
use super::server::{Response, Server, said};
use crate::support::{Ran, Sandbox, Tool, trials};
use libtest_mimic::Trial;
use serde_json::json;

pub fn trials() -> Vec<Trial> {
    trials![&[Tool::Python];
        models_break_build_and_audit_and_their_key_stays_secret, passing_faults_are_retried, lasting_faults_are_errors,
        each_dialect_is_spoken, local_only_refuses_another_host, a_prose_file_has_its_own_angles,
        a_useless_answer_still_costs, an_unknown_line_makes_no_duplicate, absurd_limits_do_not_panic,
        the_auditor_of_a_run_sees_no_key_from_a_file,
    ]
}

const KEY: &str = "k-5f1c9a7e33d04b";

fn configure(sandbox: &Sandbox, server: &Server, more: &str) {
    let config = format!(
        "[harden]\nrepeat = 1\n[lane.model]\nurl = \"{}\"\nmodel = \"m\"\nkey-env = \"SCRIPTED\"\n{more}",
        server.url
    );
    sandbox.write(".forge/config.toml", config);
}

fn models_break_build_and_audit_and_their_key_stays_secret() {
    let sandbox = PYTEST.project("");
    let findings = |claim| said(json!({ "findings": [claim] }));
    let edit = |path: &str, find: &str| {
        said(json!({ "edits": [{ "path": path, "find": find, "replace": "price * count" }], "disputes": [] }))
    };
    let dry = said(json!({ "findings": [] }));
    let peeks = "import os\n    assert total(1234, 3) == 3702, os.environ.get('SCRIPTED', 'no key here')";
    let server = Server::start(vec![
        findings(PYTEST.claim("multiplies", "assert total(1234, 3) ==")),
        dry.clone(),
        findings(PYTEST.claim("multiplies", peeks)),
        edit("../outside.py", ""),
        edit("shop.py", "no such text"),
        edit("shop.py", "price + count"),
        dry.clone(),
        dry,
        said(json!({ "edits": [] })),
        findings(json!({ "heading": "Security", "severity": "low", "title": format!("I saw {KEY}") })),
    ]);
    configure(&sandbox, &server, "");
    let ran = sandbox.sh(&format!(
        "SCRIPTED={KEY} cargo-forge harden --breaker model --builder model --auditor model --jobs 1 --local-only --yes"
    ));
    ran.exits(0).says("1 fixed").says("security/auditor").says("I saw $SCRIPTED").never_says(KEY);
    assert_eq!(sandbox.read("shop.py"), sandbox.read("../fixed"));
    let prompts = server.prompts();
    let expected = [
        (0, "return price + count"),
        (2, "does not parse"),
        (3, "no key here"),
        (4, "outside the project"),
        (5, "occurs 0 times"),
        (9, "+    return price * count"),
    ];
    for (turn, text) in expected {
        assert!(prompts[turn].contains(text), "request {turn} lacks `{text}`:\n{}", prompts[turn]);
    }
    assert!(
        !prompts[0].contains("test_old") && server.requests.lock().unwrap()[0].0.contains(&format!("Bearer {KEY}"))
    );
    sandbox.sh(&format!("grep -r {KEY} . ../state ../tmp")).exits(1);
}

fn audit_with(responses: Vec<Response>, more: &str, arguments: &str) -> (Ran, Server) {
    let (sandbox, server) = (
        Sandbox::with_files(&[("shop.py", "total = 1\n"), ("NOTES.md", "We never lose data.\n")]),
        Server::start(responses),
    );
    configure(&sandbox, &server, more);
    (sandbox.sh(&format!("git init -q && SCRIPTED={KEY} cargo-forge audit --auditor model {arguments}")), server)
}

const REMARK: &str = r#"{"findings": [{"heading": "legal risk", "title": "a remark", "line": "1"}]}"#;

fn passing_faults_are_retried() {
    let faults = [
        ("429 Too Many Requests\r\nretry-after: 1", json!({})),
        ("529 Overloaded", json!({})),
        ("drop", json!({})),
        ("200 OK", json!({ "error": { "code": 502, "message": "upstream" } })),
        ("400 Bad Request", json!({ "error": { "message": "response_format is not supported" } })),
    ];
    for fault in faults {
        let (ran, server) = audit_with(
            vec![fault, said(format!("I wonder {{\"findings\": []}}</think>\n```json\n{REMARK}\n```"))],
            "",
            "",
        );
        ran.exits(1).says("a remark");
        assert_eq!(server.prompts().len(), 2);
    }
}

fn lasting_faults_are_errors() {
    let faults = [
        (("", json!({})), "did not answer within 1 seconds"),
        (("429 Too Many Requests\r\nretry-after: 86400", json!({})), "error 429"),
        (("429 Too Many Requests\r\nretry-after: 0", json!({})), "error 429"),
        (("401 Unauthorized", json!({ "error": format!("bad key {KEY}") })), "bad key $SCRIPTED"),
        (("200 OK", json!({ "error": { "code": 402, "message": "no credit" } })), "no credit"),
        (("302 Found\r\nlocation: /elsewhere", json!({})), "error 302"),
        (
            ("200 OK", json!({ "choices": [{ "message": { "content": REMARK }, "finish_reason": "length" }] })),
            "cut off",
        ),
        (("200 OK", json!({ "choices": [{ "message": { "refusal": "not this" } }] })), "refused to answer: not this"),
        (said("<think>still thinking"), "holds no answer"),
        (said("Looks good to me!"), "no JSON object"),
    ];
    for (fault, message) in faults {
        let more = if fault.0.is_empty() { "time-limit = 1" } else { "" };
        audit_with(vec![fault], more, "").0.exits(2).says(message).says("NEEDS-FIX").never_says(KEY);
    }
    audit_with(vec![said(REMARK)], "context = 100", "").0.exits(2).says("does not fit");
}

fn each_dialect_is_spoken() {
    let (ran, server) = audit_with(
        vec![("200 OK", json!({ "message": { "content": REMARK }, "done_reason": "stop" }))],
        "api = \"ollama\"\ncontext = 9000",
        "",
    );
    ran.exits(1).says("a remark");
    let (head, body) = server.requests.lock().unwrap().remove(0);
    assert!(
        head.starts_with("POST /api/chat ")
            && body["truncate"] == false
            && body["options"]["num_ctx"] == 9000
            && body["format"].is_object()
    );

    let blocks = json!([{ "type": "thinking", "thinking": "{\"findings\": []}" }, { "type": "text", "text": REMARK }]);
    let (ran, server) = audit_with(
        vec![("200 OK", json!({ "content": blocks, "stop_reason": "end_turn" }))],
        "api = \"anthropic\"",
        "",
    );
    ran.exits(1).says("a remark");
    let (head, body) = server.requests.lock().unwrap().remove(0);
    assert!(
        head.starts_with("POST /v1/messages ")
            && head.contains(&format!("x-api-key: {KEY}"))
            && head.contains("anthropic-version")
    );
    assert!(body["max_tokens"].is_u64() && body.get("temperature").is_none());

    let output = json!([{ "type": "reasoning" }, { "content": [{ "type": "output_text", "text": REMARK }] }]);
    let (ran, server) = audit_with(vec![("200 OK", json!({ "output": output }))], "api = \"responses\"", "");
    ran.exits(1).says("a remark");
    let (head, body) = server.requests.lock().unwrap().remove(0);
    assert!(head.starts_with("POST /responses ") && body["store"] == false && body["input"].is_array());
}

fn local_only_refuses_another_host() {
    let sandbox = PYTEST.project("[lane.far]\nurl = \"http://localhost.example.invalid/v1\"\nmodel = \"m\"\n");
    sandbox.forge("harden --breaker far --local-only").exits(2).says("--local-only refuses");
    let server = Server::start(vec![(
        "200 OK",
        json!({ "models": [{ "name": "m:latest", "remote_host": "https://a.invalid" }] }),
    )]);
    configure(&sandbox, &server, "api = \"ollama\"");
    sandbox.sh("SCRIPTED=k cargo-forge harden --breaker model --local-only").exits(2).says("--local-only refuses");
    assert_eq!(server.requests.lock().unwrap().len(), 1);
}

fn a_prose_file_has_its_own_angles() {
    let (ran, server) = audit_with(vec![said(REMARK)], "", "NOTES.md");
    ran.exits(1).says("prose/legal");
    assert!(
        matches!(&server.prompts()[..], [prompt] if prompt.contains("never lose data") && prompt.contains("leaks"))
    );
}

fn harden_with(responses: Vec<Response>, arguments: &str) -> Ran {
    let sandbox = PYTEST.project("");
    configure(&sandbox, &Server::start(responses), "");
    sandbox.sh(&format!("SCRIPTED={KEY} cargo-forge harden --breaker model --jobs 1 {arguments}"))
}

fn a_useless_answer_still_costs() {
    for ending in ["stop", "length"] {
        let choice = json!({ "message": { "content": "Looks fine." }, "finish_reason": ending });
        let junk = ("200 OK", json!({ "choices": [choice], "usage": { "cost": 0.75 } }));
        harden_with(vec![junk], "--rounds 9 --max-cost 1").says("cost limit").says("$1.50");
    }
}

fn an_unknown_line_makes_no_duplicate() {
    let found = |name: &str, body: &str| {
        let mut claim = PYTEST.claim(name, body);
        claim["line"] = json!(0);
        said(json!({ "findings": [claim] }))
    };
    let answers = vec![found("multiplies", "assert total(1234, 3) == 3702"), found("zero", "assert total(5, 0) == 0")];
    harden_with(answers, "").exits(1).says("2 bugs proven");
}

fn absurd_limits_do_not_panic() {
    let limits = format!("time-limit = {0}\ncontext = {0}", i64::MAX);
    audit_with(vec![said(REMARK)], &limits, "").0.exits(1).says("a remark");
    Sandbox::with_files(&[]).forge("harden --max-cost nan").exits(2).says("number of dollars");
}

fn the_auditor_of_a_run_sees_no_key_from_a_file() {
    let (sandbox, server) = (PYTEST.project(""), Server::start(vec![said(json!({ "findings": [] }))]));
    configure(&sandbox, &server, "");
    let key = format!("AKIA{}", "Q7".repeat(8));
    sandbox.write("deploy.txt", format!("id = {key}\n"));
    let lanes = format!("--breaker {} --auditor model", breaker(&sandbox, &[]));
    sandbox.sh(&format!("SCRIPTED={KEY} cargo-forge harden --base HEAD {lanes}")).exits(0);
    assert!(matches!(&server.prompts()[..], [prompt] if prompt.contains("id = [a key]") && !prompt.contains(&key)));
}
