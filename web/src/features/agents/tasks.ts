/** The tasks and the activity of the host's agents in one story. */
import { computed, signal } from "@preact/signals";
import type { AgentTask, AgentTasks } from "@/generated/protocol";
import { memoizePerStory, showToast } from "@/studio";

// Most calls last a few milliseconds, so the indicator stays on long enough to be seen.
const ACTIVE_INDICATOR_MS = 2500;

export function isTaskOpen({ status }: AgentTask): boolean {
  return status === "queued" || status === "working";
}

export const getAgentTaskState = memoizePerStory((story) => {
  const state = signal<AgentTasks>({ asks: [], listening: [] });
  const activityTimers = signal<Record<string, number>>({});

  const loadTasks = async () => {
    // A failure means that the socket is down. Reconnecting runs this again.
    const next = await story.room.request("list_asks").catch(() => null);
    if (!next) return;
    const openTaskIds = new Set(state.peek().asks.flatMap((task) => (isTaskOpen(task) ? [task.id] : [])));
    for (const task of next.asks) {
      if (task.status === "done" && openTaskIds.has(task.id))
        showToast(`${task.agent_name} answered your request`);
    }
    state.value = next;
  };
  const markActive = (participant: string) => {
    clearTimeout(activityTimers.peek()[participant]);
    const markInactive = () => {
      const { [participant]: _expired, ...others } = activityTimers.peek();
      activityTimers.value = others;
    };
    activityTimers.value = {
      ...activityTimers.peek(),
      [participant]: window.setTimeout(markInactive, ACTIVE_INDICATOR_MS),
    };
  };
  const subscribe = () => {
    const cleanups = [
      story.room.onChanged("asks", loadTasks),
      story.room.on("usage", ({ participant, active }) => active && markActive(participant)),
    ];
    return () => {
      for (const cleanup of cleanups) cleanup();
    };
  };

  return {
    subscribe,
    tasks: computed(() => state.value.asks),
    isListening: (agent: string) => state.value.listening.includes(agent),
    isActive: (agent: string) =>
      agent in activityTimers.value || Boolean(story.room.usage.value[agent]?.active),
  };
});
