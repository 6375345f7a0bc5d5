import type { Story } from "@/story/story";
import { runWithErrorToast } from "@/ui/toast";
import { type Command, features } from "./feature";

const isMac = /Mac|iPhone|iPad/.test(navigator.platform);

export function getCommands(story: Story | null): Command[] {
  return features.flatMap((feature) => feature.getCommands?.(story) ?? []);
}

export function formatShortcut(key: string): string {
  const names: Record<string, string> = isMac ? { Mod: "⌘", Shift: "⇧", Alt: "⌥" } : { Mod: "Ctrl" };
  const parts = key.split("-").map((part) => names[part] ?? (part.length > 1 ? part : part.toUpperCase()));
  return parts.join(isMac ? "" : "+");
}

export function runShortcut(event: KeyboardEvent, story: Story | null): void {
  const isPlainKey = !(event.ctrlKey || event.metaKey || event.altKey || /^F\d/.test(event.key));
  if (isPlainKey || event.defaultPrevented || document.querySelector("dialog[open]")) return;
  const command = getCommands(story).find(({ key }) => key && matchesShortcut(event, key));
  if (!command) return;
  event.preventDefault();
  void runWithErrorToast(command.run);
}

function matchesShortcut(event: KeyboardEvent, key: string): boolean {
  const parts = key.split("-");
  const mainKey = parts.at(-1)?.toUpperCase();
  return (
    (event.key.toUpperCase() === mainKey || (isMac && event.altKey && event.code === `Key${mainKey}`)) &&
    (isMac ? event.metaKey : event.ctrlKey) === parts.includes("Mod") &&
    event.shiftKey === parts.includes("Shift") &&
    event.altKey === parts.includes("Alt")
  );
}
