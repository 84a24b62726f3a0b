export function split(cents: number, guests: number): number[] {
  if (guests < 1) throw new RangeError('nobody to pay');
  const share = Math.floor(cents / guests);
  return Array.from({ length: guests }, (_, seat) => share);
}
