import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** Changes what the server sends, one chunk at a time. */
type Rewrite = (reply: string) => string;

/** A loopback proxy in front of a test's own server, whose connections can be made to misbehave. */
export async function startProxy(targetPort: number, rewrite?: Rewrite) {
  const links = new Set<{ client: Socket; upstream: Socket }>();
  let isFrozen = false;

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const upstream = connect({ host: '127.0.0.1', port: targetPort, noDelay: true });
    const link = { client, upstream };
    links.add(link);
    for (const socket of [client, upstream]) {
      socket.on('error', () => undefined);
      socket.on('close', () => {
        links.delete(link);
        client.destroy();
        upstream.destroy();
      });
    }
    if (isFrozen) return;
    client.pipe(upstream);
    if (rewrite) upstream.on('data', (reply) => client.write(rewrite(reply.toString())));
    else upstream.pipe(client);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  function silence() {
    for (const { client, upstream } of links) {
      client.unpipe();
      upstream.unpipe();
    }
  }

  return {
    port: (server.address() as AddressInfo).port,
    /** The open connections go quiet for good, as after a lost route. New ones work. */
    silence,
    /** Every connection goes quiet, new ones too. */
    freeze() {
      isFrozen = true;
      silence();
    },
    /** An open connection that delivers `text`, plain or as hex, then breaks instead of replying. */
    loseReplyTo(text: string) {
      const forms = [text, Buffer.from(text).toString('hex')];
      for (const { client, upstream } of links) {
        client.on('data', (request) => {
          if (!forms.some((form) => request.includes(form))) return;
          upstream.unpipe();
          upstream.once('data', () => client.destroy()).resume();
        });
      }
    },
    stop() {
      server.close();
      for (const { client } of links) client.destroy();
    },
  };
}
