// A smoke test of every peer dependency, for Node's own test runner.
import './cron.js';
import './dashboard.js';
import './jobs.js';
import './stores.js';
import './telemetry.js';
