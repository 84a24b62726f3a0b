import { beforeEach, describe, expect, it } from 'vitest';
import { split } from '../src/bill';
import { loadBills, sum } from './helpers';

const MEALS = ['lunch', 'dinner'];

describe('a bill', () => {
  let bills: Record<string, number>;

  beforeEach(() => {
    bills = loadBills();
  });

  it.each(MEALS)('loses nothing of %s', (meal) => {
    expect(sum(split(bills[meal], 3))).toEqual(bills[meal]);
  });

  it('gives the odd cent to the first seat', () => {
    expect(split(101, 2)).toEqual([51, 50]);
  });

  it('prints the shares', () => {
    expect(split(7, 2).join(' + ')).toMatchSnapshot();
  });
});
