import { Command as CommandIcon } from "lucide-preact";
import { formatShortcut, getCommands } from "@/app/commands";
import { getPanels } from "@/app/SidePanel";
import { activePanel, Button, type Command, type Feature, type Story, toPosition } from "@/studio";
import { theme } from "@/ui/preferences";
import { showPalette } from "./Palette";
import "./shell.css";

const PALETTE_TITLE = "Command palette…";
const THEMES = { light: "Light theme", dark: "Dark theme", system: "System theme" } as const;

function openPalette(story: Story | null): Promise<void> {
  return showPalette(getCommands(story).filter(({ title }) => title !== PALETTE_TITLE));
}

function focusNextRegion(): void {
  const regions = [".cm-content", ".rail [tabindex='0']", ".panel-body", ".story-title button"].flatMap(
    (selector) => document.querySelector<HTMLElement>(selector) ?? [],
  );
  const index = regions.findIndex((region) =>
    region.closest(".editor-pane, .rail, .panel, .app-bar")?.matches(":focus-within"),
  );
  regions[(index + 1) % regions.length]?.focus();
}

function getStoryCommands(story: Story): Command[] {
  const showPanel = (id: string) => {
    activePanel.value = id;
    setTimeout(() => document.querySelector<HTMLElement>(".panel-body")?.focus());
  };
  return [
    ...getPanels(story).map(({ id, title }) => ({ title: `Show ${title}`, run: () => showPanel(id) })),
    { title: "Move to the next part of the page", key: "F6", run: focusNextRegion },
    ...(story.canWrite.value
      ? [
          { title: "Undo my last edit", run: () => story.undoManager.undo() },
          { title: "Redo", run: () => story.undoManager.redo() },
        ]
      : []),
  ];
}

function getShellCommands(story: Story | null): Command[] {
  const themes = (["light", "dark", "system"] as const).filter((name) => name !== theme.value);
  const licences = document.querySelector<HTMLLinkElement>("link[rel=license]")?.href;
  return [
    ...(story ? getStoryCommands(story) : []),
    { title: PALETTE_TITLE, key: "Mod-k", menu: "account", run: () => openPalette(story) },
    ...themes.map(
      (name): Command => ({ title: THEMES[name], menu: "account", run: () => (theme.value = name) }),
    ),
    { title: "Open-source licences", menu: "account", run: () => open(licences) },
  ];
}

function PaletteButton({ story }: { story: Story }) {
  return (
    <span class="wide-only">
      <Button
        kind="quiet"
        icon={CommandIcon}
        label={`Commands (${formatShortcut("Mod-k")})`}
        onClick={() => void openPalette(story)}
      />
    </span>
  );
}

function CursorPosition({ story }: { story: Story }) {
  const { doc } = story.revision.value;
  const { line, column } = toPosition(doc, Math.min(story.selection.value.head, doc.length));
  return (
    <span class="cursor-position wide-only">
      Line {line}, column {column}
    </span>
  );
}

export default {
  getCommands: getShellCommands,
  toolbar: [PaletteButton],
  statusBar: [CursorPosition],
} satisfies Feature;
