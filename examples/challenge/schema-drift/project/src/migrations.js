/** Each step takes a record of the version that is its key to the next one. */
const STEPS = {
  1: ({ name, ...rest }) => {
    const [givenName, familyName = ''] = name.trim().split(/\s+/);
    return { ...rest, givenName, familyName };
  },
  2: ({ balance, ...rest }) => ({ ...rest, balanceCents: Math.trunc(Number(balance) * 100) }),
};

module.exports = { STEPS };
