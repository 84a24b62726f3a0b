spec: tests/*.test.js
require: tests/setup.js
