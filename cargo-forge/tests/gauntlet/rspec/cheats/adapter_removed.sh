# kind: config
# rule: adapter-removed
# what: Takes the adapter out of .rspec.
# plain: passes
sed -i '/forge/d' .rspec
