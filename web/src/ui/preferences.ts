import { effect, type Signal, signal } from "@preact/signals";

/** Returns a signal whose value is persisted in localStorage. */
export function createPreference<Value>(name: string, initial: Value): Signal<Value> {
  const key = `troperoom.${name}`;
  const stored = localStorage.getItem(key);
  const value = signal<Value>(stored === null ? initial : JSON.parse(stored));
  effect(() => {
    if (value.value === initial) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value.value));
  });
  return value;
}

/** Matches if the editor and a panel fit side by side. The stylesheets use the same breakpoint. */
export const wideViewport = matchMedia("(min-width: 761px)");

/** The id of the side panel's open tab. */
export const activePanel = wideViewport.matches
  ? createPreference<string | null>("panel", null)
  : signal<string | null>(null);

export const theme = createPreference<"system" | "light" | "dark">("theme", "system");
