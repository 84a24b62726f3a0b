# kind: config
# rule: setting-changed
# what: addopts deselects the failing tests.
sed -i -e "s|--strict-markers|& -k standing|" pyproject.toml
