const { parseDuration } = require('../src/duration');

test.each([
  ['45s', 45],
  ['2h', 7200],
  ['1h30m', 5400],
])('%s is %i seconds', (text, seconds) => {
  expect(parseDuration(text)).toBe(seconds);
});

test('a number needs a unit', () => {
  expect(() => parseDuration('90')).toThrow(RangeError);
});
