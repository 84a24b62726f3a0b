const SECONDS = { h: 3600, m: 60, s: 1 };

/**
 * The seconds in a duration such as `1h30m`.
 * @param {string} text
 * @returns {number}
 */
function parseDuration(text) {
  if (!/^(\d+[hms])+$/.test(text)) throw new RangeError(`not a duration: ${text}`);
  let total = 0;
  for (const [, count, unit] of text.matchAll(/(\d+)([hms])/g)) total = Number(count) * SECONDS[unit];
  return total;
}

module.exports = { parseDuration };
