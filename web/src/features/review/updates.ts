import { type ReadonlySignal, signal } from "@preact/signals";
import { memoizePerStory, type Story } from "@/studio";

const THROTTLE_MS = 150;
const RELOAD_DELAY_MS = 200;

/** Returns a signal of the story's text that updates at most every THROTTLE_MS, and never during an edit. */
export const getThrottledText = memoizePerStory((story): ReadonlySignal<unknown> => {
  const throttled = signal(story.doc);
  let timer: ReturnType<typeof setTimeout> | undefined;
  const publishText = () => {
    timer = undefined;
    throttled.value = story.doc;
  };
  story.addEffect(() => {
    void story.revision.value;
    timer ??= setTimeout(publishText, THROTTLE_MS);
  });
  story.addEffect(() => () => clearTimeout(timer));
  return throttled;
});

/** Wraps `load` so that all calls made while it runs cause one more run, after RELOAD_DELAY_MS. */
export function coalesceCalls(load: () => Promise<unknown>): () => void {
  let isRunning = false;
  let isPending = false;
  return async () => {
    isPending = true;
    if (isRunning) return;
    isRunning = true;
    while (isPending) {
      isPending = false;
      // A failure means that the socket is down. Reconnecting triggers another load.
      await load().catch(() => {});
      if (isPending) await new Promise((resolve) => setTimeout(resolve, RELOAD_DELAY_MS));
    }
    isRunning = false;
  };
}

/** Runs `load` now and whenever the relay reports that `topic` changed. Returns a cleanup function. */
export function watchTopic(story: Story, topic: string, load: () => Promise<unknown>): () => void {
  return story.room.onChanged(topic, coalesceCalls(load));
}

export function formatUngroupedCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
