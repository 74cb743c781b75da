import { createHash } from 'node:crypto';

export type Random = ReturnType<typeof seededRandom>;

/** The same draws in every process. `BENCH_SEED` gives inputs that nobody has tuned to. */
export function seededRandom(purpose: string) {
  const seed = `${process.env.BENCH_SEED ?? ''}/${purpose}`;
  let draws = 0;
  const below = (bound: number) =>
    createHash('sha1').update(`${seed}/${draws++}`).digest().readUInt32BE() % bound;
  return {
    below,
    between: (lowest: number, highest: number) => lowest + below(highest - lowest + 1),
    pick: <T>(items: readonly T[]) => items[below(items.length)]!,
  };
}

const FRAGMENTS = ['tenant', ':', '/', '{eu}', ' ', 'Größe', '請求書', '🧾', '\n', '%2F', '"', '.'];

/** Distinct texts of about 10 to 250 characters, with punctuation and several scripts. */
export function irregularTexts(count: number): string[] {
  const random = seededRandom('texts');
  const piece = () => random.pick(FRAGMENTS) + random.below(1e9).toString(36);
  return Array.from(
    { length: count },
    (_, index) => `${Array.from({ length: random.between(1, 28) }, piece).join('')}#${index}`,
  );
}
