mod digests;
mod project;
mod rules;
mod runner;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    [digests::trials(), rules::trials(), runner::trials()].into_iter().flatten().collect()
}
