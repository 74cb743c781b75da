import { cleanOutput } from '../../support/clean-text.js';

const CUT_MARK = '[Earlier output is left out]\n';

/** The last bytes of a stream, in bounded memory. */
export class Tail {
  private chunks: Buffer[] = [];
  private held = 0;
  private seen = 0;

  constructor(private readonly limit: number) {}

  /** Whether the start of the stream has been dropped. */
  get isCut(): boolean {
    return this.seen > this.limit;
  }

  add(chunk: Buffer): void {
    if (chunk.length === 0) return;
    this.chunks.push(chunk);
    this.held += chunk.length;
    this.seen += chunk.length;
    if (this.held < 2 * this.limit) return;
    // Copied, because a slice would keep the whole of a large chunk alive.
    const bytes = this.chunks.length > 1 ? Buffer.concat(this.chunks) : chunk;
    this.chunks = [Buffer.from(bytes.subarray(-this.limit))];
    this.held = this.limit;
  }

  /** At most `limit` bytes of clean text for people to read, with a mark if the start is left out. */
  excerpt(limit = this.limit): string {
    const clean = Buffer.from(cleanOutput(this.text()));
    if (!this.isCut && clean.length <= limit) return clean.toString();
    return CUT_MARK + decodeEnd(clean, limit - CUT_MARK.length);
  }

  /** As UTF-8, and no longer than the limit. */
  text(): string {
    const { limit } = this;
    const decoded = decodeEnd(Buffer.concat(this.chunks), limit, this.isCut);
    // Each invalid byte has become three.
    return decodeEnd(Buffer.from(decoded), limit);
  }
}

function decodeEnd(bytes: Buffer, limit: number, wasCut = false): string {
  const cut = Math.max(bytes.length - limit, 0);
  let start = cut;
  if (wasCut || cut > 0) {
    while (start < cut + 3 && isInsideCharacter(bytes[start])) start++;
  }
  return bytes.toString('utf8', start);
}

function isInsideCharacter(byte = 0): boolean {
  return (byte & 0b1100_0000) === 0b1000_0000;
}
