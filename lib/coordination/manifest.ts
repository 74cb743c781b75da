import { DAY } from '../support/duration.js';
import { digest, type KeyMaker } from './keys.js';
import { decodeRecord, type RecordFormat, type Versioned } from './record-format.js';
import type { StoreSession } from './store-session.js';

/** Something that a replica tells the others it has. */
export interface Named {
  readonly name: string;
}

/** What a replica says of itself. It is too large for a heartbeat, which holds only its digest. */
export interface Manifest<Profile, Declaration> {
  readonly digest: string;
  readonly profile: Profile;
  readonly declarations: ReadonlyMap<string, Declaration>;
  /** The declarations in pieces that fit under a key, by the digest of each piece. */
  readonly pages: ReadonlyMap<string, readonly Declaration[]>;
}

interface IndexRecord<Profile> extends Versioned<1> {
  readonly profile: Profile;
  readonly pages: readonly string[];
}

interface PageRecord<Declaration> extends Versioned<1> {
  readonly declarations: readonly Declaration[];
}

export const MANIFEST_TTL_MS = 2 * DAY;
/** In characters, each of which takes three bytes at most. A value may have 300 kB. */
const PAGE_LENGTH = 80_000;

/** Writes this replica's manifest and reads those of others. Equal replicas share what they parse. */
export class Manifests<Profile, Declaration extends Named> {
  /** The texts that the store has of our manifest: its index, and then its pages. */
  private written: readonly string[] = [];
  private texts: readonly string[] = [];

  constructor(
    private readonly session: StoreSession,
    private readonly key: KeyMaker,
  ) {}

  /** Makes the manifest that `write` will store. */
  compose(profile: Profile, all: readonly Declaration[]): Manifest<Profile, Declaration> {
    const pages = paginate(all).map((declarations) => {
      const text = JSON.stringify({ v: 1, declarations } satisfies PageRecord<Declaration>);
      return { declarations, text, digest: digest(text) };
    });
    const digests = pages.map((page) => page.digest);
    const index = JSON.stringify({ v: 1, profile, pages: digests } satisfies IndexRecord<Profile>);
    this.texts = [index, ...pages.map((page) => page.text)];
    const byDigest = new Map(pages.map((page) => [page.digest, page.declarations]));
    return { digest: digest(index), profile, pages: byDigest, declarations: byName(byDigest) };
  }

  /** Stores the manifest last composed. With `changes`, a page that is there already is left. */
  async write(replicaId: string, what: 'all' | 'changes'): Promise<void> {
    const { texts } = this;
    const kept = what === 'all' ? [] : this.written;
    this.written = [];
    await Promise.all(
      texts.map((text, part) =>
        text === kept[part]
          ? undefined
          : this.session.write(this.keyOf(replicaId, part), text, MANIFEST_TTL_MS),
      ),
    );
    this.written = texts;
  }

  /** Lets the stored manifest expire at once. */
  async erase(replicaId: string): Promise<void> {
    const keys = this.written.map((_text, part) => this.keyOf(replicaId, part));
    await Promise.all(keys.map((key) => this.session.write(key, '{"v":1}', 1)));
  }

  /** Resolves to nothing if the store lacks that manifest, as it does while one is being replaced. */
  async read(
    replicaId: string,
    wanted: string,
    known: readonly Manifest<Profile, Declaration>[],
  ): Promise<Manifest<Profile, Declaration> | undefined> {
    const index = await this.readPart<IndexRecord<Profile>>(replicaId, 0, wanted);
    if (!index) return undefined;
    const { profile } = index;
    const twin = known.find(({ pages }) => [...pages.keys()].join() === index.pages.join());
    if (twin) return { ...twin, digest: wanted, profile };

    const found = await Promise.all(
      index.pages.map(async (page, position) => {
        const cached = known.find(({ pages }) => pages.has(page))?.pages.get(page);
        if (cached) return cached;
        const stored = await this.readPart<PageRecord<Declaration>>(replicaId, position + 1, page);
        return stored?.declarations;
      }),
    );
    if (found.includes(undefined)) return undefined;
    const pages = new Map(index.pages.map((page, position) => [page, found[position]!]));
    return { digest: wanted, profile, pages, declarations: byName(pages) };
  }

  private async readPart<T extends Versioned<1>>(
    replicaId: string,
    part: number,
    wanted: string,
  ): Promise<T | undefined> {
    const key = this.keyOf(replicaId, part);
    const { values, now } = await this.session.read([key]);
    const [text] = values;
    if (text === undefined || digest(text) !== wanted) return undefined;
    return decodeRecord({ version: 1 } as RecordFormat<T>, key, text, now);
  }

  private keyOf(replicaId: string, part: number): string {
    return this.key('manifest', `${replicaId}:${part}`);
  }
}

function paginate<T>(items: readonly T[]): T[][] {
  const pages: T[][] = [];
  let room = 0;
  for (const item of items) {
    const { length } = JSON.stringify(item);
    if (length > room) {
      pages.push([]);
      room = PAGE_LENGTH;
    }
    pages.at(-1)!.push(item);
    room -= length;
  }
  return pages;
}

function byName<T extends Named>(pages: ReadonlyMap<string, readonly T[]>): Map<string, T> {
  return new Map([...pages.values()].flat().map((declaration) => [declaration.name, declaration]));
}
