const assert = require('node:assert/strict');
const { beforeEach, describe, it } = require('node:test');
const { split } = require('../src/bill');
const { loadBills, sum } = require('./helpers');

const MEALS = ['lunch', 'dinner'];

describe('a bill', () => {
  let bills;

  beforeEach(() => {
    bills = loadBills();
  });

  for (const meal of MEALS) {
    it(`loses nothing of ${meal}`, () => {
      assert.deepEqual(sum(split(bills[meal], 3)), bills[meal]);
    });
  }

  it('gives the odd cent to the first seat', () => {
    assert.deepEqual(split(101, 2), [51, 50]);
  });
});
