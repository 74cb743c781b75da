/** Applies `decorators`, listed from the top down, to a method of `type`. */
export function decorate(type, member, decorators) {
  const descriptor = Object.getOwnPropertyDescriptor(type.prototype, member);
  const decorated = Reflect.decorate(decorators, type.prototype, member, descriptor);
  Object.defineProperty(type.prototype, member, decorated);
  return type;
}

/** A class whose method `run` has the given decorators, and calls `body`. */
export function serviceWith(decorators, body) {
  class Service {
    async run(...args) {
      return body(...args);
    }
  }
  return decorate(Service, 'run', decorators);
}
