/**
 * Set in the environment of a process that boots the app only to run one command. It must start no
 * scheduler, queue worker or `@Cron` timer.
 */
export const PASSIVE_VARIABLE = 'NESTJS_SCHEDULING_PASSIVE';
