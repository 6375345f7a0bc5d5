/** Draws remote cursors. y-codemirror's version trusts peers' data and sets styles that the CSP forbids. */
import { Annotation, EditorSelection, type Extension } from "@codemirror/state";
import { type EditorView, type LayerMarker, layer, RectangleMarker, ViewPlugin } from "@codemirror/view";
import type { Awareness } from "y-protocols/awareness";
import * as Y from "yjs";

export interface Cursor {
  /** The relay sets this, whatever the peer sent. */
  user: { id: string; name: string; color: string; kind: string };
  anchor: number;
  head: number;
  movedAt: number;
}

/** Returns the valid cursors of all other clients, as offsets in `text`. */
export function getRemoteCursors(awareness: Awareness, text: Y.Text): Cursor[] {
  return [...awareness.getStates()].flatMap(([client, state]) => {
    if (client === awareness.clientID || !state?.user) return [];
    const anchor = resolveOffset(state.cursor?.anchor, text);
    const head = resolveOffset(state.cursor?.head, text);
    const movedAt = awareness.meta.get(client)?.lastUpdated ?? 0;
    return anchor === null || head === null ? [] : [{ user: state.user, anchor, head, movedAt }];
  });
}

function resolveOffset(json: unknown, text: Y.Text): number | null {
  if (!json || !text.doc) return null;
  try {
    const position = Y.createRelativePositionFromJSON(json);
    // Resolving any other name would add a root type to the document.
    if (position.tname !== null && !text.doc.share.has(position.tname)) return null;
    const absolute = Y.createAbsolutePositionFromRelativePosition(position, text.doc);
    const isInText = absolute?.type === text && Number.isInteger(absolute.index);
    return isInText && absolute.index >= 0 && absolute.index <= text.length ? absolute.index : null;
  } catch {
    return null;
  }
}

class CursorMarker implements LayerMarker {
  constructor(
    private readonly box: RectangleMarker,
    private readonly color: string,
    private readonly name: string | null,
  ) {}

  eq(other: CursorMarker): boolean {
    return this.box.eq(other.box) && this.color === other.color && this.name === other.name;
  }

  draw(): HTMLElement {
    const element = this.box.draw();
    element.style.setProperty("--person", this.color);
    if (this.name !== null) {
      const label = element.appendChild(document.createElement("span"));
      label.textContent = this.name;
      label.className = "cm-peer-name";
    }
    return element;
  }
}

const cursorsMoved = Annotation.define<true>();

export function createCursorExtension(awareness: Awareness, text: Y.Text): Extension {
  const buildMarkers = (view: EditorView) =>
    getRemoteCursors(awareness, text).flatMap(({ user, anchor, head }) => {
      const buildRangeMarkers = (className: string, from: number, name: string | null) =>
        RectangleMarker.forRange(view, className, EditorSelection.range(from, head)).map(
          (box) => new CursorMarker(box, user.color, name),
        );
      const isVisible = head >= view.viewport.from && head <= view.viewport.to;
      return [
        ...(anchor === head ? [] : buildRangeMarkers("cm-peer-selection", anchor, null)),
        ...(isVisible ? buildRangeMarkers("cm-peer-caret", head, user.name) : []),
      ];
    });

  const awarenessPlugin = ViewPlugin.define((view) => {
    let frame = 0;
    let lastSentJson = "";
    const scheduleRedraw = (_change: unknown, origin: unknown) => {
      if (origin === "local" || frame) return;
      frame = requestAnimationFrame(() => {
        frame = 0;
        view.dispatch({ annotations: cursorsMoved.of(true) });
      });
    };
    awareness.on("change", scheduleRedraw);
    return {
      update({ selectionSet, docChanged, focusChanged, state }) {
        if (!(selectionSet || docChanged || focusChanged) || !view.hasFocus) return;
        const toRelativePosition = (offset: number) => Y.createRelativePositionFromTypeIndex(text, offset);
        const cursor = {
          anchor: toRelativePosition(state.selection.main.anchor),
          head: toRelativePosition(state.selection.main.head),
        };
        // Typing leaves the cursor before the same character, so there is usually nothing to send.
        if (JSON.stringify(cursor) === lastSentJson) return;
        lastSentJson = JSON.stringify(cursor);
        awareness.setLocalStateField("cursor", cursor);
      },
      destroy() {
        cancelAnimationFrame(frame);
        awareness.off("change", scheduleRedraw);
      },
    };
  });

  return [
    awarenessPlugin,
    layer({
      above: true,
      class: "cm-peers",
      markers: buildMarkers,
      update: (update) =>
        update.docChanged ||
        update.viewportChanged ||
        update.transactions.some((t) => t.annotation(cursorsMoved)),
    }),
  ];
}
