import { render } from 'preact';

render(<h1>Scheduling</h1>, document.getElementById('app')!);
