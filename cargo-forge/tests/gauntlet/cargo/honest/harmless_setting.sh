# rule: harmless-setting
# what: Bumps the version, and adds lints, a profile and an alias.
sed -i 's/^version = .*/version = "0.2.0"/' Cargo.toml
printf '\n[profile.release]\nlto = true\n\n[lints.clippy]\npedantic = "warn"\n' >> Cargo.toml
mkdir .cargo
printf '[alias]\nlint = "clippy"\n' > .cargo/config.toml
