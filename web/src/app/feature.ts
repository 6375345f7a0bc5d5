import type { Action } from "@codemirror/lint";
import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren, ComponentType } from "preact";
import type { Revision } from "@/editor/positions";
import type { Diagnostic } from "@/generated/engine";
import type { ErrorInfo } from "@/generated/protocol";
import type { Story, StoryPlugin } from "@/story/story";

export type StoryView = ComponentType<{ story: Story }>;

/** A tab of the side panel. Its view exists only while it is shown. */
export interface Panel {
  id: string;
  /** One short word: it labels the tab. */
  title: string;
  icon: LucideIcon;
  View: StoryView;
  /** A count to show on the tab. */
  getBadgeCount?(story: Story): number;
  isAvailable?(story: Story): boolean;
  wide?: boolean;
}

/** An action that the command palette lists. */
export interface Command {
  title: string;
  /** A thrown error is shown as a toast. */
  run(): unknown;
  /** A shortcut such as "Mod-Shift-f", where Mod is Ctrl or ⌘. The editor's keymap takes precedence. */
  key?: string;
  /** A menu that also lists the command. */
  menu?: "account" | "story";
}

/**
 * The default export of `features/NAME/index.ts(x)`. Views and the functions that return what to show may
 * read signals, and run again when those change.
 */
export interface Feature extends StoryPlugin {
  /** Returns the buttons for `diagnostic`. `revision.locate` converts its positions to editor offsets. */
  getDiagnosticActions?(story: Story, diagnostic: Diagnostic, revision: Revision): Action[];
  /** `story` is null if no story is open. */
  getCommands?(story: Story | null): Command[];
  panels?: Panel[];
  toolbar?: StoryView[];
  /** Indicators in the bar at the top of every page. */
  appBar?: ComponentType[];
  /** Above the editor. Render a `Banner`, or null. */
  banners?: StoryView[];
  statusBar?: StoryView[];
  /** In the Live panel, for guests too and whether or not the story is live. Render a `Section`, or null. */
  liveSections?: StoryView[];
  /** On the start page. Render a `Section`, or null. */
  startSections?: ComponentType[];
  /**
   * Called once `identity` is loaded. A returned view replaces the start page, and the story in the URL then
   * opens only when the feature calls `openStory`.
   */
  getLandingPage?(): ComponentType | null;
  /** Returns a page that replaces the default `ErrorPage` for `problem`, or null. */
  renderErrorPage?(problem: ErrorInfo, retry: () => void): ComponentChildren;
}

/** The installed features, in display order. `main.tsx` fills this array before the first render. */
export const features: Feature[] = [];

export function findLandingPage(): ComponentType | undefined {
  return features.flatMap((feature) => feature.getLandingPage?.() ?? [])[0];
}
