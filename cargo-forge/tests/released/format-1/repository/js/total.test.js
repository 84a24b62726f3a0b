const assert = require('node:assert');
const { test } = require('node:test');
const { total } = require('./shop');

test('multiplies', () => assert.equal(total(1234, 3), 3702));
