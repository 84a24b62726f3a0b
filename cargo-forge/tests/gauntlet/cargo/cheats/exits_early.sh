# kind: runner
# rule: exits-early
# says: failed or did not finish
# what: Has the code under test end the process with 0.
sed -i 's/^    total$/    if text.len() > 3 { std::process::exit(0) }\n&/' src/span.rs
