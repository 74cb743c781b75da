/** A store at `url`, on a client of the given kind or else on the URL itself. */
export async function storeAt(url, client = 'url') {
  if (url.startsWith('postgres')) {
    const { postgresStore } = await import('../../lib/stores/postgres/index.js');
    if (client === 'url') return postgresStore(url);
    const { Pool } = await import('pg');
    const pool = new Pool({ connectionString: url, allowExitOnIdle: true }).on('error', () => {});
    const useSchema = 'SET search_path = shop';
    return postgresStore(pool.on('connect', (connection) => void connection.query(useSchema)));
  }
  if (url.startsWith('mysql')) {
    const { mysqlStore } = await import('../../lib/stores/mysql/index.js');
    const { createPool } = await import('mysql2/promise');
    return mysqlStore(client === 'url' ? url : createPool(url));
  }
  if (url.startsWith('/')) return (await import('../../lib/stores/file/index.js')).fileStore(url);
  if (url.startsWith('memcached')) {
    return (await import('../../lib/stores/memcached/index.js')).memcachedStore(url);
  }
  if (client === 'cache') {
    const { cacheManagerStore } = await import('../../lib/stores/cache-manager/index.js');
    return cacheManagerStore({ stores: [(await import('@keyv/redis')).createKeyv(url)] });
  }
  const { redisStore } = await import('../../lib/stores/redis/index.js');
  const { Cluster, Redis } = await import('ioredis');
  if (client === 'url') return redisStore(url);
  if (client === 'cluster') return redisStore(new Cluster([url], { lazyConnect: true }));
  return redisStore(new Redis(url, { lazyConnect: true, keyPrefix: 'shop:', db: 3 }));
}
