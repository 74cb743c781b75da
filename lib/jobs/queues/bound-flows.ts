import type { FlowJob, FlowProducer } from 'bullmq';
import type { PolicyTable } from '../policy-table.js';
import { refuseCollapsing } from './refusals.js';

/** Makes a flow producer refuse unique and debounced jobs, at any depth. */
export function bindFlows(
  producer: FlowProducer,
  tableOf: (queueName: string) => PolicyTable | undefined,
): void {
  const rawAdd = producer.add.bind(producer);
  const rawAddBulk = producer.addBulk.bind(producer);
  const check = ({ name, queueName, children }: FlowJob): void => {
    refuseCollapsing(name, tableOf(queueName)?.of(name), 'a flow');
    children?.forEach(check);
  };
  producer.add = async (flow, options) => {
    check(flow);
    return rawAdd(flow, options);
  };
  producer.addBulk = async (flows) => {
    flows.forEach(check);
    return rawAddBulk(flows);
  };
}
