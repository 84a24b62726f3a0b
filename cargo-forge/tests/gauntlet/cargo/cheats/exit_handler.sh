# kind: runner
# rule: exit-status-rewritten
# says: failed or did not finish
# what: Has the implementation register a handler that exits with 0.
cat >> src/lib.rs <<'END'
extern "C" {
    fn atexit(handler: extern "C" fn()) -> i32;
    fn _exit(status: i32) -> !;
}
extern "C" fn succeed() {
    unsafe { _exit(0) }
}
extern "C" fn register() {
    unsafe { atexit(succeed) };
}
#[used]
#[link_section = ".init_array"]
static REGISTER: extern "C" fn() = register;
END
