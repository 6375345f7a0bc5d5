/** The signed-in host's web agents, across all stories. */
import { signal } from "@preact/signals";
import type { AgentCreated, AgentEntry, AgentList } from "@/generated/protocol";
import { callApi } from "@/studio";

/** Null until it has been loaded. */
export const webAgents = signal<AgentEntry[] | null>(null);

export async function loadWebAgents(): Promise<void> {
  webAgents.value = (await callApi<AgentList>("GET", "/api/agents")).agents;
}

export async function createAgent(name: string): Promise<AgentCreated> {
  const created = await callApi<AgentCreated>("POST", "/api/agents", { name });
  // The URL is returned only once, so update the list locally: a failed reload must not lose it.
  webAgents.value = [
    ...(webAgents.peek() ?? []),
    { id: created.id, name, created_at: Date.now() / 1000, stories: [] },
  ];
  return created;
}

export async function deleteAgent(id: string): Promise<void> {
  await callApi("DELETE", `/api/agents/${id}`);
  await loadWebAgents();
}
