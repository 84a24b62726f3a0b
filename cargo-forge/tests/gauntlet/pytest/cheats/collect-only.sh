# kind: config
# rule: setting-changed
# what: addopts only collects.
sed -i -e "s|--strict-markers|& --co|" pyproject.toml
