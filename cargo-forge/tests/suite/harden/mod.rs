//! The loop, driven through the real binary. Every lane here is scripted: a shell script or a loopback server.

mod agents;
mod breakers;
mod builders;
mod challenge;
mod copies;
pub mod fixture;
mod llama;
mod models;
mod prove;
mod review;
mod server;
mod stacks;
mod variants;

use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    let groups = [
        stacks::trials,
        variants::trials,
        agents::trials,
        breakers::trials,
        builders::trials,
        copies::trials,
        models::trials,
        review::trials,
        prove::trials,
        challenge::trials,
        llama::trials,
    ];
    groups.iter().flat_map(|group| group()).collect()
}
