import { redisStore } from '../../lib/stores/redis/index.js';
import { crashBehaviour } from './behaviour/crashes.js';
import { useRedis } from './support/backends.js';

crashBehaviour(useRedis(), redisStore);
