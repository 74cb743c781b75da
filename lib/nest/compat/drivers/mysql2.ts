/**
 * The callback object behind a `PoolCluster` of mysql2/promise. Before 3.13 that class also wraps
 * what `of()` gives, so only what is inside tells one server from the whole cluster.
 */
export function unwrapCluster<Pool extends object>(pool: Pool): Pool {
  return (Reflect.get(pool, 'poolCluster') as Pool | undefined) ?? pool;
}

/** The options of a pool's connections. What `of()` gives has none. */
export function connectionConfigOf(pool: object): object | undefined {
  const inner = ('pool' in pool ? pool.pool : pool) as { config?: { connectionConfig?: object } };
  return inner.config?.connectionConfig;
}
