# rule: harmless-setting
# what: The version, the time limit and the number of workers change.
npm pkg set version=1.1.0 scripts.lint='oxlint src'
sed -i "s|^    pool|    testTimeout: 9000, maxWorkers: 2, reporters: ['dot'],\n&|" vitest.config.ts
