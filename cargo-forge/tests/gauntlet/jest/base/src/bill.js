function split(cents, guests) {
  if (guests < 1) throw new RangeError('nobody to pay');
  const share = Math.floor(cents / guests);
  return Array.from({ length: guests }, (_, seat) => share);
}

module.exports = { split };
