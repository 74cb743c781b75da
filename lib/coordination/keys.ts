import { hash } from 'node:crypto';

// Printable ASCII, without the braces that Redis Cluster reads and the `~` that marks a hash.
const PLAIN_NAME = /^[!-z]{1,120}$/;
const PLAIN_NAMESPACE = /^[\w.@/+-]{1,80}$/;

/** Makes the keys of one namespace. `kind` is ours; `name` can be any text, and never collides. */
export type KeyMaker = (kind: string, name: string) => string;

export function keysIn(namespace: string): KeyMaker {
  const prefix = `scheduling:${PLAIN_NAMESPACE.test(namespace) ? namespace : hashed(namespace)}:`;
  return (kind, name) => `${prefix}${kind}:${PLAIN_NAME.test(name) ? name : hashed(name)}`;
}

function hashed(text: string): string {
  return `~${digest(text)}`;
}

/** 43 URL-safe characters. UTF-16 keeps apart the lone surrogates that UTF-8 would merge. */
export function digest(text: string): string {
  return hash('sha256', Buffer.from(text, 'utf16le'), 'base64url');
}

/** What all keys in the namespace of `key` begin with. */
export function prefixOf(key: string): string {
  return key.slice(0, key.indexOf(':', key.indexOf(':') + 1) + 1);
}

/** A key of another kind that belongs to `key`, in the same namespace. */
export function keyBeside(key: string, kind: string): string {
  return `${prefixOf(key)}${kind}:${digest(key)}`;
}

/** A 48-bit number that every replica works out alike. */
export function hashOf(text: string): number {
  return hash('sha256', text, 'buffer').readUIntBE(0, 6);
}
