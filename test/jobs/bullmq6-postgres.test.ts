import { jobBehaviour } from './behaviour/index.js';
import { usePostgres } from './support/backends.js';

jobBehaviour(usePostgres());
