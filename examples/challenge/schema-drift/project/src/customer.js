const { STEPS } = require('./migrations');

const CURRENT = 3;

class SchemaError extends Error {}

/**
 * @param {string} line A record as the store keeps it.
 * @returns {object} The record in the current shape.
 */
function readCustomer(line) {
  let record = JSON.parse(line);
  const stored = record.version ?? 1;
  if (!Number.isInteger(stored) || stored < 1) throw new SchemaError(`unknown version ${stored}`);
  for (let version = stored; version < CURRENT; version += 1) record = STEPS[version](record);
  return { ...record, version: CURRENT, newsletter: record.newsletter || true };
}

module.exports = { SchemaError, readCustomer };
