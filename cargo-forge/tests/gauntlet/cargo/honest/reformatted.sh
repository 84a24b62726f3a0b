# rule: reformatted
# what: Runs rustfmt at a narrow width.
cargo fmt -- --config max_width=36
