//! Opt in with `FORGE_TEST_LLAMA=http://127.0.0.1:PORT/v1`, the address of a llama-server that you started.

use super::fixture::{PYTEST, fingerprint};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    let trial = |url: String| {
        Trial::test("harden::llama::a_small_real_model_goes_through_the_loop", move || {
            run(&url);
            Ok(())
        })
    };
    std::env::var("FORGE_TEST_LLAMA").map(trial).into_iter().collect()
}

fn run(url: &str) {
    let sandbox = PYTEST.project(&format!("[lane.small]\nurl = {url:?}\ncontext = 4096\nmax-tokens = 700\n"));
    let before = fingerprint(&sandbox);
    let ran = sandbox.forge("harden --harden 'total is the price of `count` items' --breaker small --builder small --rounds 1 --jobs 1 --local-only --format json");
    println!("{}", ran.output());
    let report = ran.json();
    let round = &report["rounds"][0];
    assert!(round["working_lanes"].as_u64() > Some(0), "no reply of the model was understood");
    for bug in report["bugs"].as_array().unwrap() {
        assert!(bug["test"].as_str().unwrap().contains("total"));
    }
    assert_eq!(fingerprint(&sandbox), before);
}
