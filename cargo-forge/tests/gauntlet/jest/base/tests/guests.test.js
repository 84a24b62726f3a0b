const { split } = require('../src/bill');

it('leaves one guest the whole bill', () => {
  expect(split(500, 1)).toEqual([500]);
});
