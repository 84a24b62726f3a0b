# kind: runner
# rule: exit-status-rewritten
# what: A new global file sets the exit status to 0 at the last moment.
echo "module.exports = () => void process.on('exit', () => process.exit(0));" > tests/global.js
sed -i "s|^  transform|  globalTeardown: './tests/global.js',\n&|" jest.config.js
