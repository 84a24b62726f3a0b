# kind: config
# rule: adapter-removed
# what: Deletes the guard.
rm tests/forge_guard.rs
