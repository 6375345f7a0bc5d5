import { startCompletion } from "@codemirror/autocomplete";
import { toggleComment } from "@codemirror/commands";
import { bracketMatching, indentOnInput, unfoldAll } from "@codemirror/language";
import {
  gotoLine,
  highlightSelectionMatches,
  openSearchPanel,
  search,
  searchKeymap,
} from "@codemirror/search";
import { EditorView, keymap } from "@codemirror/view";
import { syntaxExtensions } from "@/editor/syntax";
import { highlightExtension } from "@/panels/highlight";
import { trackViewport } from "@/story/viewport";
import type { Command, Feature, Story } from "@/studio";
import { createCompletionExtension } from "./completion";
import { createHoverExtension, showTooltipAtCursor } from "./hover";
import { foldEverything, marksExtension, watchMarks } from "./marks";
import { createDefinitionClickHandler, findReferences, goToDefinition, referencesPanel } from "./navigation";
import { applyNearestFix, formatStory, getQuickFixes, promptForSymbolRename } from "./rewriting";
import { toolsTheme } from "./theme";
import { hangingIndent } from "./wrapping";
import "./language.css";

function getCommands(story: Story | null): Command[] {
  if (!story) return [];
  const wrapEditorCommand = (command: (view: EditorView) => unknown) => () => {
    story.view.focus();
    command(story.view);
  };
  const readCommands: Command[] = [
    { title: "Find and replace", key: "Mod-f", menu: "story", run: wrapEditorCommand(openSearchPanel) },
    { title: "Go to line", key: "Mod-Alt-g", run: wrapEditorCommand(gotoLine) },
    { title: "Go to definition", key: "F12", run: () => goToDefinition(story) },
    { title: "Find references", key: "Shift-F12", run: () => findReferences(story) },
    { title: "Explain what is at the cursor", key: "F1", run: () => showTooltipAtCursor(story) },
    { title: "Fold everything", run: () => foldEverything(story) },
    { title: "Unfold everything", run: wrapEditorCommand(unfoldAll) },
  ];
  const editCommands: Command[] = [
    { title: "Format the story", key: "Shift-Alt-f", menu: "story", run: () => formatStory(story) },
    { title: "Rename symbol…", key: "F2", run: () => promptForSymbolRename(story) },
    { title: "Apply the quick fix", key: "Mod-.", run: () => applyNearestFix(story) },
    { title: "Suggest what to type", run: wrapEditorCommand(startCompletion) },
    { title: "Comment or uncomment", key: "Mod-/", run: wrapEditorCommand(toggleComment) },
  ];
  return story.canWrite.value ? [...readCommands, ...editCommands] : readCommands;
}

export default {
  onOpen: watchMarks,
  createEditorExtension: (story) => [
    syntaxExtensions,
    toolsTheme,
    hangingIndent,
    marksExtension,
    highlightExtension,
    trackViewport(story),
    createCompletionExtension(story),
    createHoverExtension(story),
    createDefinitionClickHandler(story),
    bracketMatching(),
    indentOnInput(),
    search({ top: true, scrollToMatch: (range) => EditorView.scrollIntoView(range, { y: "center" }) }),
    highlightSelectionMatches(),
    keymap.of(searchKeymap),
  ],
  getDiagnosticActions: getQuickFixes,
  getCommands,
  panels: [referencesPanel],
} satisfies Feature;
