# rule: harmless-setting
# what: The version, the time limit and the number of workers change.
npm pkg set version=1.1.0 scripts.lint='oxlint src'
sed -i "s|^  transform|  testTimeout: 9000, verbose: true, collectCoverage: true, coverageReporters: ['text'],\n&|" jest.config.js
