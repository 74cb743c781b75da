import { ConstraintBuilder } from './constraint-builder.js';

/** Describes one task: when it runs, under which rules, and what happens around it. */
export class TaskBuilder extends ConstraintBuilder {}

/** Sets up a task or a group. */
export type Configure = (task: TaskBuilder) => unknown;
