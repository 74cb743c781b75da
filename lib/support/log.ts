/** The part of Nest's logger that the lower layers write to. */
export interface Log {
  log(message: string): void;
  warn(message: string): void;
  error(message: string, stack?: string): void;
}
