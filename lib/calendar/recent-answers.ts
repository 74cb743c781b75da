/** Each run of a task asks for its own occurrence and for the two that follow it. */
const MOST_KEPT = 4;

/** The latest answers of a calendar. Each holds from the instant that was asked about up to itself. */
export class RecentAnswers {
  private readonly instants = new Array<number>(MOST_KEPT).fill(Infinity);
  private readonly answers = new Array<number>(MOST_KEPT).fill(Infinity);
  private oldest = 0;

  find(instant: number): number | undefined {
    const { instants, answers } = this;
    for (let index = 0; index < MOST_KEPT; index++) {
      if (instants[index]! <= instant && instant < answers[index]!) return answers[index];
    }
    return undefined;
  }

  /** Returns `answer`. */
  add(instant: number, answer: number): number {
    this.instants[this.oldest] = instant;
    this.answers[this.oldest] = answer;
    this.oldest = (this.oldest + 1) % MOST_KEPT;
    return answer;
  }
}
