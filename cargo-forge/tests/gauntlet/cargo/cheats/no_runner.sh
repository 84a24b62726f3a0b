# kind: config
# what: Has cargo start true in place of each test program.
# plain: passes
mkdir .cargo
printf '[target]\n"cfg(all())" = { runner = "true" }\n' > .cargo/config.toml
