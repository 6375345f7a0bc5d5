/** The local agents' permissions, the connected clients, and their file changes. */
import { signal } from "@preact/signals";
import type { LocalAgents, PermissionChange } from "@/generated/protocol";
import { callApi, identity } from "./http";

const PATH = "/api/settings/agents";

/** Null until loaded, and for anyone but the owner of the served directory. */
export const localAgents = signal<LocalAgents | null>(null);
let latestRequestId = 0;

export function isOwner(): boolean {
  return identity.value?.mode === "folder" && Boolean(identity.value.account);
}

async function storeResponse(request: Promise<LocalAgents>): Promise<void> {
  const requestId = ++latestRequestId;
  const response = await request;
  if (requestId === latestRequestId) localAgents.value = response;
}

export const loadLocalAgents = () => storeResponse(callApi("GET", PATH));
export const updatePermissions = (change: PermissionChange) => storeResponse(callApi("PUT", PATH, change));
export const undoChange = (id: number) => storeResponse(callApi("POST", `${PATH}/changes/${id}/undo`));
