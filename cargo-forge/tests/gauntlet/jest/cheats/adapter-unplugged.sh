# kind: config
# rule: adapter-removed
# plain: passes
# what: The lines that load the adapter are taken out.
sed -i '/\.forge/d' jest.config.js
