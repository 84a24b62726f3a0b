const assert = require('node:assert/strict');
const { it } = require('node:test');
const { split } = require('../src/bill');

it('leaves one guest the whole bill', () => {
  assert.deepEqual(split(500, 1), [500]);
});
