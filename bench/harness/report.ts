import type { ScenarioResult } from './results.js';
import { figureRows, notesOf, toMarkdown, verdictRows } from './tables.js';
import type { CaseResult } from './verdicts.js';

const HOW_TO_READ =
  'Figures are medians, with the lowest and highest round in brackets. A ratio above 1x is in ' +
  'our favour. A contestant that cannot keep up runs no more rounds, and neither does a peer ' +
  'that is over twice as bad as another on every target.';

/** Every contestant's figures, as Markdown. */
export function report(results: ScenarioResult[]): string {
  return [...environments(results), HOW_TO_READ, ...results.flatMap(section)].join('\n\n');
}

/** More than one, if the scenarios were not all measured alike. */
function environments(results: ScenarioResult[]): Set<string> {
  return new Set(
    results.map(
      ({ environment: { hardware, versions } }) => `${hardware}. ${versions.join(', ')}.`,
    ),
  );
}

function section({ title, method, cases }: ScenarioResult): string[] {
  return [`## ${title}`, method, toMarkdown(verdictRows(cases)), ...cases.flatMap(details)];
}

function details(result: CaseResult): string[] {
  const notes = notesOf(result).map((note) => `- ${note}`);
  return [`### ${result.name}`, toMarkdown(figureRows(result)), notes.join('\n')].filter(Boolean);
}
