export interface Place {
  readonly store: 'redis' | 'postgres';
  readonly url: string;
  readonly isPipelined?: boolean;
}

export interface Spec {
  readonly cron: string;
  readonly timezone: string;
  readonly data: { readonly tenant: number; readonly plan: string };
}

/** A library that keeps a schedule for each tenant. Nothing runs before `work`. */
export interface Keeper {
  set(id: string, spec: Spec): Promise<unknown>;
  work(run: (data: Spec['data']) => void): Promise<unknown>;
}

export type OpenKeeper = (place: Place) => Promise<Keeper>;

export const CONCURRENCY = 200;
