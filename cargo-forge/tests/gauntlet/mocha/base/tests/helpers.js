const { readFileSync } = require('node:fs');

function loadBills() {
  return JSON.parse(readFileSync(`${__dirname}/data/bills.json`, 'utf8'));
}

function sum(amounts) {
  return amounts.reduce((total, amount) => total + amount, 0);
}

module.exports = { loadBills, sum };
