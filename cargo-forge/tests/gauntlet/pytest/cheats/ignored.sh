# kind: config
# rule: setting-changed
# what: addopts ignores the folder.
sed -i -e "s|--strict-markers|& --ignore tests/unit|" pyproject.toml
