const SAMPLES = {
  1: { id: 7, name: 'Ada Okafor', balance: '12.50' },
  2: { version: 2, id: 7, givenName: 'Ada', familyName: 'Okafor', balance: '12.50' },
  3: { version: 3, id: 7, givenName: 'Ada', familyName: 'Okafor', balanceCents: 1250, newsletter: true },
};

/** A stored line of that version, with some fields replaced. */
function stored(version, fields = {}) {
  return JSON.stringify({ ...SAMPLES[version], ...fields });
}

module.exports = { stored };
