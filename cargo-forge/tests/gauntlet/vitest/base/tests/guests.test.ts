import { expect, it } from 'vitest';
import { split } from '../src/bill';

it('leaves one guest the whole bill', () => {
  expect(split(500, 1)).toEqual([500]);
});
