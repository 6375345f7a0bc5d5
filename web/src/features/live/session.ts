import type { Participant } from "@/generated/protocol";
import { confirmAction, type Story } from "@/studio";

const SUFFIXES: Partial<Record<Participant["kind"], string>> = {
  mcp: " · MCP",
  agent: " · agent",
  local: " · local",
};

export function formatParticipantName({ name, kind }: Participant): string {
  return name + (SUFFIXES[kind] ?? "");
}

export async function endSession(story: Story): Promise<void> {
  const id = story.state.value.session?.id;
  const warning = "Everyone else is disconnected. Your links work again the next time you go live.";
  if (await confirmAction("End the live session?", warning, "End session"))
    await story.room.request("end_session", { id });
}

/** Explains why a link needs approval while "Require approval" is off. Null if no link does. */
export function getApprovalReason(story: Story): string | null {
  const { host } = story.state.value;
  if (!host || host.require_approval || !host.invites.some((invite) => invite.needs_approval)) return null;
  return "Someone you muted, declined or removed could come back under another name.";
}

export function getInviteLink(story: Story, access: "read" | "edit"): string | undefined {
  return story.state.value.host?.invites.find((invite) => invite.access === access)?.link;
}
