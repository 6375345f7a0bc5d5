/** One story's comment threads, and their marks in the text. */
import { Decoration, EditorView } from "@codemirror/view";
import { computed, signal } from "@preact/signals";
import type { Span, Thread } from "@/generated/protocol";
import { getSelectedSpan, resolveSpan } from "@/story/spans";
import { activePanel, memoizePerStory, type OffsetRange, type Story, showToast } from "@/studio";
import { wideViewport } from "@/ui/preferences";
import { createDecorationLayer } from "./layer";
import { getThrottledText, watchTopic } from "./updates";

const QUOTE_LENGTH = 300;

export const getCommentState = memoizePerStory((story) => {
  const threads = signal<Thread[]>([]);
  const text = getThrottledText(story);
  story.addEffect(() =>
    watchTopic(story, "comments", async () => {
      threads.value = (await story.room.request("list_comments")).threads;
    }),
  );
  return {
    locatedThreads: computed(() => {
      void text.value;
      const located = threads.value.map((thread) => ({ thread, ...resolveSpan(story, thread.span) }));
      return located.sort((one, other) => one.from - other.from);
    }),
    unresolvedCount: computed(() => threads.value.filter(({ resolved }) => !resolved).length),
    /** The thread whose text was last clicked. */
    selectedId: signal<string | null>(null),
    /** The text that a new thread is being written about. */
    draft: signal<{ span: Span; quote: string } | null>(null),
  };
});

export function getQuote({ doc }: Story, { from, to }: OffsetRange): string {
  return doc.sliceString(from, Math.min(to, from + QUOTE_LENGTH));
}

export function canComment({ state, canWrite }: Story): boolean {
  return canWrite.value || state.value.you.access === "suggest";
}

/** Starts a thread on the selection or, with none, on the cursor's line. */
export function startThread(story: Story): void {
  const { view } = story;
  if (view.state.selection.main.empty) {
    const { from, to, text } = story.doc.lineAt(view.state.selection.main.head);
    view.dispatch({ selection: { anchor: from + text.length - text.trimStart().length, head: to } });
  }
  const span = getSelectedSpan(story);
  if (span) {
    const { from, to } = view.state.selection.main;
    getCommentState(story).draft.value = { span, quote: getQuote(story, { from, to }) };
    activePanel.value = "comments";
  } else {
    showToast("Select the text that you want to comment on");
  }
}

export const commentMarks = createDecorationLayer((story) => {
  const { locatedThreads, selectedId } = getCommentState(story);
  return locatedThreads.value.flatMap(({ thread: { id, resolved }, from, to }) => {
    const className = id === selectedId.value ? "cm-commented current" : "cm-commented";
    const mark = Decoration.mark({ class: className, attributes: { "data-thread": id } });
    return resolved || from === to ? [] : [mark.range(from, to)];
  });
});

export function createThreadClickHandler(story: Story) {
  return EditorView.domEventHandlers({
    click({ target }) {
      const id = (target as Element).closest<HTMLElement>("[data-thread]")?.dataset.thread ?? null;
      getCommentState(story).selectedId.value = id;
      // On a phone the panel would cover the text that was tapped to be edited.
      if (id && wideViewport.matches) activePanel.value = "comments";
    },
  });
}
