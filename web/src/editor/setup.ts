import { defaultKeymap, indentWithTab } from "@codemirror/commands";
import { EditorState, type Extension, Prec } from "@codemirror/state";
import {
  drawSelection,
  dropCursor,
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  placeholder,
} from "@codemirror/view";
import { yCollab, yUndoManagerKeymap } from "y-codemirror.next";
import type { Awareness } from "y-protocols/awareness";
import type * as Y from "yjs";
import { createCursorExtension } from "./cursors";
import { editorTheme } from "./theme";

const cspNonce = document.querySelector<HTMLMetaElement>("meta[name=csp-nonce]")?.nonce ?? "";

/** Returns the extensions of a read-only viewer whose accessible name is `label`. */
export function createViewerExtensions(label: string): Extension {
  return [
    EditorView.cspNonce.of(cspNonce),
    EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    EditorView.editable.of(false),
    EditorState.readOnly.of(true),
    EditorView.lineWrapping,
    lineNumbers(),
    editorTheme,
  ];
}

/** Returns the extensions of a plain-text editor bound to `text`. Features add the language support. */
export function createBaseExtensions(
  text: Y.Text,
  awareness: Awareness,
  undoManager: Y.UndoManager,
): Extension {
  // Undo changes the Y.Text directly, so the editor's own read-only state does not stop it.
  const undoKeys = yUndoManagerKeymap.map((binding) => ({
    ...binding,
    run: (view: EditorView) => view.state.readOnly || Boolean(binding.run?.(view)),
  }));
  return [
    Prec.highest(EditorView.domEventHandlers({ beforeinput: (_event, view) => view.state.readOnly })),
    yCollab(text, null, { undoManager }),
    createCursorExtension(awareness, text),
    EditorView.cspNonce.of(cspNonce),
    EditorView.contentAttributes.of({ "aria-label": "Story", tabindex: "0" }),
    EditorView.lineWrapping,
    EditorState.allowMultipleSelections.of(true),
    lineNumbers(),
    highlightActiveLine(),
    highlightActiveLineGutter(),
    highlightSpecialChars(),
    drawSelection(),
    dropCursor(),
    placeholder("An empty page. Start with someone, such as: char nessa"),
    Prec.low(keymap.of([...undoKeys, ...defaultKeymap, indentWithTab])),
    editorTheme,
  ];
}
