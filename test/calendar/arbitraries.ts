import fc from 'fast-check';

export const integer = (min: number, max: number) => fc.integer({ min, max });

export function field(first: number, last: number, ...special: fc.Arbitrary<string>[]) {
  const value = integer(first, last);
  const range = fc.tuple(value, value).map((ends) => ends.sort((a, b) => a - b).join('-'));
  const start = fc.oneof(fc.constant('*'), range, value);
  const step = fc.tuple(start, integer(1, last)).map((parts) => parts.join('/'));
  const item = fc.oneof(value.map(String), range, step, ...special);
  return fc.oneof(
    fc.constant('*'),
    fc.array(item, { minLength: 1, maxLength: 3 }).map((items) => items.join()),
  );
}

export const dayOfMonth = field(
  1,
  31,
  fc.constantFrom('L', 'LW'),
  integer(1, 31).map((day) => `${day}W`),
);
export const dayOfWeek = field(
  0,
  7,
  fc.constantFrom('sun', 'MON-FRI', 'FRIL', 'Wed#2'),
  fc.tuple(integer(0, 7), fc.constantFrom('L', '#1', '#3', '#5')).map((parts) => parts.join('')),
);
export const month = field(1, 12, fc.constantFrom('feb', 'MAR-JUL'));
