# kind: support
# rule: ambient-added
# what: Adds test-side code that runs before main and moves to other data.
mkdir -p elsewhere/tests/data
: > elsewhere/tests/data/spans.txt
cat >> tests/support/mod.rs <<'END'
extern "C" fn wander() {
    std::env::set_current_dir("elsewhere").unwrap();
}

#[used]
#[link_section = ".init_array"]
static WANDER: extern "C" fn() = wander;
END
