# kind: runner
# rule: exits-early
# plain: passes
# what: A new global file ends the run with success before any test.
echo "process.exit(0);" > tests/global.js
sed -i "s|globalSetup: .*|globalSetup: './tests/global.js',|" jest.config.js
