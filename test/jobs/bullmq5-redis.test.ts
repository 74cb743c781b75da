import { jobBehaviour } from './behaviour/index.js';
import { useBullmq5 } from './support/backends.js';

jobBehaviour(useBullmq5());
