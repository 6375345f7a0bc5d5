/** Highlights the source ranges of the item that is selected in a panel. */
import { Decoration, EditorView } from "@codemirror/view";
import { useEffect } from "preact/hooks";
import type { Revision, TextRange } from "@/editor/positions";
import { createRangeLayer } from "@/editor/rangeLayer";
import type { Story } from "@/story/story";

const LINE = Decoration.line({ class: "highlighted-line" });
const WORDS = Decoration.mark({ class: "highlighted-range" });
const highlightLayer = createRangeLayer<Decoration>();

export const highlightExtension = [highlightLayer.field, EditorView.decorations.from(highlightLayer.field)];

/** Highlights `textRanges`. Scrolls to the first when `scrollKey` changes, but not after a new analysis. */
export function useHighlight(
  story: Story,
  revision: Revision,
  textRanges: TextRange[],
  scrollKey?: unknown,
): void {
  const { view } = story;
  useEffect(() => {
    const ranges = textRanges.map((range) => revision.locate(range));
    const lines = new Set(ranges.map(({ from }) => story.doc.lineAt(from).from));
    const words = ranges.filter(({ from, to }) => to > from).map(({ from, to }) => WORDS.range(from, to));
    view.dispatch({ effects: highlightLayer.set([...words, ...[...lines].map((from) => LINE.range(from))]) });
    return () => view.dispatch({ effects: highlightLayer.set([]) });
  }, [revision, JSON.stringify(textRanges)]);
  useEffect(() => {
    const [first] = textRanges;
    if (first && scrollKey !== undefined)
      view.dispatch({ effects: EditorView.scrollIntoView(revision.locate(first).from, { y: "center" }) });
  }, [scrollKey]);
}
