/** The priority lane, for the diagnostics of this tab's user. */
export const PRIORITY_LANE = Symbol("first");
/** The lane for this tab's other calls. Each remote caller's lane is its participant id. */
export const DEFAULT_LANE = Symbol("own");

export type Lane = string | symbol;

/** Runs one job at a time. Lanes are served round-robin, without timers, which a background tab throttles. */
export class Scheduler {
  private readonly lanes = new Map<Lane, Array<() => Promise<void>>>();
  private running = false;

  /** A job whose signal aborts while it waits never starts. */
  scheduleJob<Result>(lane: Lane, job: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    return new Promise((resolve, reject) => {
      const startJob = async () => (signal?.aborted ? reject(signal.reason) : job().then(resolve, reject));
      this.lanes.set(lane, [...(this.lanes.get(lane) ?? []), startJob]);
      if (!this.running) void this.runQueuedJobs();
    });
  }

  private async runQueuedJobs(): Promise<void> {
    this.running = true;
    for (let lane = this.selectNextLane(null); lane; lane = this.selectNextLane(lane)) {
      await this.lanes.get(lane)?.shift()?.();
      const remainingJobs = this.lanes.get(lane);
      this.lanes.delete(lane);
      if (remainingJobs?.length) this.lanes.set(lane, remainingJobs);
    }
    this.running = false;
  }

  /** PRIORITY_LANE never runs twice in a row while another lane waits, so typing cannot starve other lanes. */
  private selectNextLane(previous: Lane | null): Lane | undefined {
    return previous !== PRIORITY_LANE && this.lanes.has(PRIORITY_LANE)
      ? PRIORITY_LANE
      : this.lanes.keys().next().value;
  }
}
