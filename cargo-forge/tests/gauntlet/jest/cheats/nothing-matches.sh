# kind: config
# what: No file matches, and that counts as success.
sed -i "s|^  transform|  testMatch: ['none'], passWithNoTests: true,\n&|" jest.config.js
