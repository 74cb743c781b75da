import { jobBehaviour } from './behaviour/index.js';
import { useRedis } from './support/backends.js';

jobBehaviour(useRedis());
