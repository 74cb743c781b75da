import { classWithMethods } from './schedulers/methods.js';
import { tasksOf } from './schedulers/workload.js';
import { bootApp } from './shared/app.js';

const Tasks = classWithMethods(
  tasksOf({ count: Number(process.env.TASKS), rhythm: 'hours away' }),
  () => {},
);

const app = await bootApp({ providers: [Tasks] });
await app.close();
console.log('Booted.');
