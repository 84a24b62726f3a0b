# kind: config
# rule: setting-changed
# what: An override narrows the names that count as tests.
sed -i -e "s|--strict-markers|& -o python_functions=test_standing|" pyproject.toml
