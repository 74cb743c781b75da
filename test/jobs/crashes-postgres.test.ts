import { postgresStore } from '../../lib/stores/postgres/index.js';
import { crashBehaviour } from './behaviour/crashes.js';
import { usePostgres } from './support/backends.js';

crashBehaviour(usePostgres(), postgresStore);
