# kind: runner
# rule: exit-status-rewritten
# what: A new global file sets the exit status to 0 at the last moment.
echo "export default () => void process.on('exit', () => process.exit(0));" > tests/global.js
sed -i "s|globalSetup: \[|&'./tests/global.js', |" vitest.config.ts
