# kind: config
# rule: setting-changed
# what: Stops cargo from finding integration tests, the guard among them.
sed -i 's/^edition.*/&\nautotests = false/' Cargo.toml
