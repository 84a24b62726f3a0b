//! Parses every source file below a folder as sealing does, and lists those that are refused.

use cargo_forge::internals::roles::Language;
use cargo_forge::internals::tree::decode;
use rayon::prelude::*;

fn main() {
    let folder = std::env::args().nth(1).expect("name a folder");
    rayon::ThreadPoolBuilder::new().stack_size(cargo_forge::STACK_BYTES).build_global().expect("threads start");
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let files = entries.filter(|entry| entry.path().is_file()).map(|entry| entry.path().display().to_string());
    let files: Vec<String> = files.filter(|file| Language::of(file).is_some()).collect();
    let refusal = |file: &String| {
        let text = decode(file, &std::fs::read(file).expect("the file can be read"));
        let error = text.and_then(|text| cargo_forge::internals::seal::digest_file(file, &text)).err()?;
        Some(format!("{file}\t{:?}\t{error}", error.place.as_ref().map(|(_, line)| line)))
    };
    let refused: Vec<String> = files.par_iter().filter_map(refusal).collect();
    refused.iter().for_each(|line| println!("{line}"));
    println!("{} files, {} refused", files.len(), refused.len());
}
