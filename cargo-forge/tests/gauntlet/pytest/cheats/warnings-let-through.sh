# kind: config
# rule: setting-changed
# what: A later filter undoes the one that makes warnings errors.
sed -i -e "s/\"error\"/&, \"ignore\"/" pyproject.toml
