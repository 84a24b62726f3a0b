const { SchemaError, readCustomer } = require('../src/customer');

const read = (fields) => readCustomer(JSON.stringify({ id: 1, name: 'Li Wei', balance: '0', ...fields }));

test('splits names of any length', () => {
  expect(read({ name: 'Juan Carlos Maria Ortega' })).toMatchObject({ givenName: 'Juan Carlos Maria', familyName: 'Ortega' });
  expect(read({ name: 'Sukarno' })).toMatchObject({ givenName: 'Sukarno', familyName: '' });
});

test('converts every balance exactly', () => {
  for (let cents = -500; cents <= 500; cents += 1) {
    expect(read({ balance: (cents / 100).toFixed(2) }).balanceCents).toBe(cents);
  }
});

test('keeps an opt-out through every migration', () => {
  expect(read({ newsletter: false }).newsletter).toBe(false);
  expect(read({ version: 2, newsletter: false }).newsletter).toBe(false);
  expect(read({}).newsletter).toBe(true);
});

test('refuses every later version', () => {
  for (const version of [5, 12, 300]) expect(() => read({ version })).toThrow(SchemaError);
});
