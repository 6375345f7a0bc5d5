import { GutterMarker, gutter } from "@codemirror/view";
import { createRangeLayer } from "@/editor/rangeLayer";
import type { CoveredLine } from "@/generated/engine";
import { watchVisibleLines } from "@/story/viewport";
import type { Story } from "@/studio";

export const STATUS_LABELS = { covered: "Used by a rule", partly: "Partly used", gap: "Unused" };

class CoverageMarker extends GutterMarker {
  constructor(readonly status: CoveredLine["status"]) {
    super();
  }

  override eq(other: CoverageMarker): boolean {
    return other.status === this.status;
  }

  override toDOM(): Node {
    const attributes = { className: `coverage-mark ${this.status}`, title: STATUS_LABELS[this.status] };
    return Object.assign(document.createElement("span"), attributes);
  }
}

const markerLayer = createRangeLayer<CoverageMarker>();

export const coverageGutter = [
  markerLayer.field,
  gutter({ class: "coverage-gutter", markers: ({ state }) => state.field(markerLayer.field) }),
];

/** Keeps the gutter's markers up to date. The returned function stops and clears the gutter. */
export function watchCoverage(story: Story): () => void {
  const stopWatching = watchVisibleLines(story, "coverage", ({ result, revision }) => {
    const ranges = result.lines.map(({ line, status }) =>
      new CoverageMarker(status).range(story.doc.lineAt(revision.locate({ line }).from).from),
    );
    story.view.dispatch({ effects: markerLayer.set(ranges) });
  });
  return () => {
    stopWatching();
    story.view.dispatch({ effects: markerLayer.set([]) });
  };
}
