import { hash } from 'node:crypto';
import { SCRIPT, STYLES } from '../assets.generated.js';
import type { Reply } from './reply.js';

const ICON = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="none" stroke="#3b6fe0" ' +
    'stroke-width="2"><circle cx="8" cy="8" r="7"/><path d="M8 4v4.5l3 1.5"/></svg>',
);

export const PAGE: Reply = {
  status: 200,
  ...html(
    'Scheduling',
    '<link rel="stylesheet" href="?asset=styles" /><script src="?asset=script" defer></script>',
    '<div id="app"></div><noscript>The dashboard needs JavaScript.</noscript>',
  ),
};

export const ASSETS: Record<string, Reply> = {
  script: { status: 200, type: 'text/javascript', body: SCRIPT },
  styles: { status: 200, type: 'text/css', body: STYLES },
};

/** The guard keeps the style sheet from whoever it refuses, so their page brings its own. */
const REFUSAL_STYLE =
  ':root{color-scheme:light dark;font:1rem/1.5 system-ui,sans-serif;overflow-wrap:anywhere}' +
  'main{max-width:32rem;margin:20vh auto 0;padding:0 1rem}h1{font-size:1.25rem}';

export function refusalPage(reason: string, status: number): Reply {
  const style = `'sha256-${hash('sha256', REFUSAL_STYLE, 'base64')}'`;
  const text = reason.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  return {
    status,
    policy: `default-src 'none'; style-src ${style}; img-src data:; frame-ancestors 'none'`,
    ...html(
      'Access was refused',
      `<style>${REFUSAL_STYLE}</style>`,
      `<main><h1>Access was refused</h1><p>${text}</p>` +
        '<p>Sign in to the app, and then reload this page.</p></main>',
    ),
  };
}

function html(title: string, head: string, content: string): Pick<Reply, 'type' | 'body'> {
  const body = `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width, initial-scale=1" />
    <title>${title}</title>
    <link rel="icon" href="data:image/svg+xml,${ICON}" />
    ${head}
  </head>
  <body>${content}</body>
</html>
`;
  return { type: 'text/html', body };
}
