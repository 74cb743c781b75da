import { runReplica } from './replica.js';

void runReplica();
