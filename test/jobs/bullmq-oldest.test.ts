import * as oldest from 'bullmq-oldest';
import { lineModel } from './behaviour/line-model.js';
import { lineBehaviour } from './behaviour/lines.js';
import { useRedisWith } from './support/backends.js';

const backend = useRedisWith(oldest);

lineModel(backend);
lineBehaviour(backend);
