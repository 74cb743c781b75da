import { render } from 'preact';
import { App } from './app.js';
import { watchForRepeats } from './repeats.js';

watchForRepeats();
render(<App />, document.getElementById('app')!);
