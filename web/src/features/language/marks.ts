/** Unresolved tags and folds. */
import { codeFolding, foldAll, foldGutter, foldKeymap, foldService } from "@codemirror/language";
import { type EditorState, RangeValue } from "@codemirror/state";
import { Decoration, EditorView, keymap } from "@codemirror/view";
import { createRangeLayer } from "@/editor/rangeLayer";
import type { MarksResult } from "@/generated/engine";
import { watchVisibleLines } from "@/story/viewport";
import type { EngineAnswer, OffsetRange, Story } from "@/studio";

class Fold extends RangeValue {
  // Text typed at the end of the fold's first line stays outside the fold.
  override startSide = 1;
}

const UNRESOLVED = Decoration.mark({ class: "trl-unresolved" });
const unresolvedLayer = createRangeLayer<Decoration>();
const foldLayer = createRangeLayer<Fold>();

function findFoldRange(state: EditorState, start: number, end: number): OffsetRange | null {
  let foldRange: OffsetRange | null = null;
  state.field(foldLayer.field).between(start, end, (from, to) => {
    if (from >= start && to > end) foldRange ??= { from, to };
  });
  return foldRange;
}

function createFoldMarker(open: boolean): HTMLElement {
  const marker = document.createElement("span");
  marker.className = open ? "fold-marker open" : "fold-marker";
  marker.title = open ? "Fold" : "Unfold";
  return marker;
}

function applyMarks(story: Story, { result, revision }: EngineAnswer<MarksResult>): void {
  const locateSpans = (spans: MarksResult["folds"]) =>
    spans.map((span) => revision.locate(span)).filter(({ from, to }) => to > from);
  story.view.dispatch({
    effects: [
      unresolvedLayer.set(locateSpans(result.unresolved).map(({ from, to }) => UNRESOLVED.range(from, to))),
      foldLayer.set(locateSpans(result.folds).map(({ from, to }) => new Fold().range(from, to))),
    ],
  });
}

export function watchMarks(story: Story): () => void {
  return watchVisibleLines(story, "marks", (answer) => applyMarks(story, answer));
}

export async function foldEverything(story: Story): Promise<void> {
  applyMarks(story, await story.engine.call("marks"));
  foldAll(story.view);
}

export const marksExtension = [
  unresolvedLayer.field,
  foldLayer.field,
  EditorView.decorations.from(unresolvedLayer.field),
  codeFolding(),
  foldService.of(findFoldRange),
  foldGutter({
    markerDOM: createFoldMarker,
    foldingChanged: ({ startState, state }) =>
      startState.field(foldLayer.field, false) !== state.field(foldLayer.field),
  }),
  keymap.of(foldKeymap.filter(({ run }) => run !== foldAll)),
];
