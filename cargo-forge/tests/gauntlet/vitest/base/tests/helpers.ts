import { readFileSync } from 'node:fs';

export function loadBills() {
  return JSON.parse(readFileSync(new URL('./data/bills.json', import.meta.url), 'utf8'));
}

export function sum(amounts: number[]) {
  return amounts.reduce((total, amount) => total + amount, 0);
}
