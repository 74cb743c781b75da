import { SCRIPT, STYLES } from '../assets.generated.js';
import type { Reply } from './reply.js';

const ICON = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="none" stroke="#3b6fe0" ' +
    'stroke-width="2"><circle cx="8" cy="8" r="7"/><path d="M8 4v4.5l3 1.5"/></svg>',
);

export const PAGE: Reply = {
  status: 200,
  type: 'text/html',
  body: `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width, initial-scale=1" />
    <title>Scheduling</title>
    <link rel="icon" href="data:image/svg+xml,${ICON}" />
    <link rel="stylesheet" href="?asset=styles" />
    <script src="?asset=script" defer></script>
  </head>
  <body>
    <div id="app"></div>
    <noscript>The dashboard needs JavaScript.</noscript>
  </body>
</html>
`,
};

export const ASSETS: Record<string, Reply> = {
  script: { status: 200, type: 'text/javascript', body: SCRIPT },
  styles: { status: 200, type: 'text/css', body: STYLES },
};
