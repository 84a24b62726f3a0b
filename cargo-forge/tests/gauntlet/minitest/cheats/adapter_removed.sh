# kind: config
# rule: adapter-removed
# what: Takes the adapter out of the Rakefile.
# plain: passes
sed -i '/forge/d' Rakefile
