import type { Participant } from "@/generated/protocol";
import { activePanel } from "@/ui/preferences";
import type { Story } from "./story";

export async function startLiveSession(story: Story): Promise<void> {
  activePanel.value = "live";
  await story.room.request("start_session");
}

/** Returns the agents that can be sent a task: the connected web agents and the local agents in the room. */
export function getAvailableAgents(story: Story): Participant[] {
  const { host, participants } = story.state.value;
  return host ? [...host.agents, ...participants.filter(({ kind }) => kind === "local")] : [];
}
