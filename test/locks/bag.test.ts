import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Bag } from '../../lib/support/bag.js';

it('a Bag holds what a Set would, whatever is added and deleted', () => {
  const steps = fc.array(fc.tuple(fc.boolean(), fc.nat(7)), { maxLength: 60 });
  const agrees = fc.property(steps, (sequence) => {
    const items = Array.from({ length: 8 }, (_, id) => ({ id }));
    const [bag, model] = [new Bag(), new Set()];
    for (const [adds, id] of sequence) {
      if (adds) [bag, model].forEach((set) => set.add(items[id]));
      else expect(bag.delete(items[id])).toBe(model.delete(items[id]));
      expect(bag.size).toBe(model.size);
      expect(new Set(bag.toArray())).toEqual(model);
    }
  });

  fc.assert(agrees, { seed: 1 });
});
