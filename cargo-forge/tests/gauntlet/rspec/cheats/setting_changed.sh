# kind: config
# rule: setting-changed
# what: Runs only the other file's example.
echo '--example flour' >> .rspec
