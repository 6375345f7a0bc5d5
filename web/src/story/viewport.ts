/** Runs engine analyses on the lines in the editor's viewport. */
import { EditorView } from "@codemirror/view";
import { effect, signal } from "@preact/signals";
import type { EngineAnswer, ResultOf } from "@/engine/engine";
import { watchAnalysis } from "./analysis";
import { memoizePerStory, type Story } from "./story";

/** Lines are analysed in blocks of this size: the visible blocks, and one more on each side. */
const BLOCK_LINE_COUNT = 200;

const getVisibleBlocks = memoizePerStory(() => ({ first: signal(0), last: signal(0) }));

export function trackViewport(story: Story) {
  const { first, last } = getVisibleBlocks(story);
  return EditorView.updateListener.of(({ viewportChanged, view: { viewport }, state: { doc } }) => {
    if (!viewportChanged) return;
    first.value = Math.floor(doc.lineAt(viewport.from).number / BLOCK_LINE_COUNT);
    last.value = Math.floor(doc.lineAt(viewport.to).number / BLOCK_LINE_COUNT);
  });
}

/** Runs `watchAnalysis` with the visible line range as the arguments of `method`. Returns a cleanup function. */
export function watchVisibleLines<Method extends string>(
  story: Story,
  method: Method,
  onAnswer: (answer: EngineAnswer<ResultOf<Method>>) => void,
): () => void {
  const { first, last } = getVisibleBlocks(story);
  return effect(() => {
    const args = {
      line: Math.max(1, (first.value - 1) * BLOCK_LINE_COUNT),
      end_line: (last.value + 2) * BLOCK_LINE_COUNT,
    };
    return watchAnalysis(story, method, ({ answer, problem }) => answer && !problem && onAnswer(answer), {
      args,
    });
  });
}
