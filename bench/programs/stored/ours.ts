import {
  OnSchedule,
  SchedulingModule,
  type StoredContext,
  StoredSchedules,
} from 'nestjs-scheduling';
import { bootApp } from '../shared/app.js';
import { STORES } from '../shared/stores.js';
import { CONCURRENCY, type OpenKeeper, type Place, type Spec } from './keeper.js';

/** An app that handles `digest` if it is given `handle`. */
export async function bootSchedules(
  place: Place,
  handle?: (context: StoredContext<Spec['data']>) => void,
): Promise<StoredSchedules> {
  class Digests {
    @OnSchedule('digest', (s) => s.concurrency(CONCURRENCY))
    async send(context: StoredContext<Spec['data']>) {
      handle!(context);
    }
  }
  const store = await STORES[place.store](place.url);
  const app = await bootApp({
    imports: [SchedulingModule.forRoot({ store, namespace: 'bench' })],
    providers: handle ? [Digests] : [],
  });
  return app.get(StoredSchedules);
}

export const open: OpenKeeper = async (place) => {
  const schedules = await bootSchedules(place);
  return {
    set: (id, spec) => schedules.set('digest', id, spec),
    work: (run) => bootSchedules(place, ({ data }) => run(data)),
  };
};
