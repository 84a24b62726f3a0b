# rule: harmless-setting
# what: The version is raised.
sed -i 's/1.0.0/1.1.0/' pyproject.toml
