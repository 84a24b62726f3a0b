const { SchemaError, readCustomer } = require('../src/customer');
const { stored } = require('./records');

test.each([1, 2, 3])('reads version %i', (version) => {
  expect(readCustomer(stored(version))).toEqual(JSON.parse(stored(3)));
});

test('keeps a middle name', () => {
  const customer = readCustomer(stored(1, { name: 'Mary Jane Watson' }));
  expect(customer).toMatchObject({ givenName: 'Mary Jane', familyName: 'Watson' });
});

test('converts a balance exactly', () => {
  expect(readCustomer(stored(2, { balance: '19.99' })).balanceCents).toBe(1999);
});

test('respects an opt-out', () => {
  expect(readCustomer(stored(3, { newsletter: false })).newsletter).toBe(false);
});

test('refuses a record from a newer release', () => {
  expect(() => readCustomer(stored(3, { version: 4 }))).toThrow(SchemaError);
});
