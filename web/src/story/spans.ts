/** Converts between editor offsets and spans, whose Yjs anchors stay attached to their text. */
import * as Y from "yjs";
import type { OffsetRange } from "@/editor/positions";
import type { Anchor, Span } from "@/generated/protocol";
import type { Story } from "./story";

/** Returns the selection as a span of anchors, or null if it is empty. */
export function getSelectedSpan(story: Story): Span | null {
  const { from, to } = story.view.state.selection.main;
  const createAnchor = (offset: number, assoc: number) =>
    Y.createRelativePositionFromTypeIndex(story.text, offset, assoc) as Anchor;
  return from === to ? null : { start: createAnchor(from, 0), end: createAnchor(to, -1) };
}

export function resolveSpan(story: Story, { start, end }: Span): OffsetRange {
  const resolveAnchor = (anchor: Anchor) =>
    Y.createAbsolutePositionFromRelativePosition(
      Y.createRelativePositionFromJSON(anchor),
      story.awareness.doc,
    )?.index ?? 0;
  return { from: resolveAnchor(start), to: Math.max(resolveAnchor(start), resolveAnchor(end)) };
}
