import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
  closeBrackets,
  closeBracketsKeymap,
  closeCompletion,
  selectedCompletion,
  snippet,
  startCompletion,
} from "@codemirror/autocomplete";
import { type Extension, Prec } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import type { Option } from "@/generated/engine";
import { type Story, toOffset, toPosition } from "@/studio";

/** Text before the cursor that opens the completion list automatically. */
const TRIGGER_PATTERN = /([\p{L}\p{M}_$[(=&#%@~^/]|\w\d+|\[[-+?!]|, |import "|(--|>|><|@) )$/u;
const WORD = /^\$?[\p{L}\p{N}\p{M}_]*$/u;
const BOOST_PER_RANK = 20;

function toCompletion({ label, kind, detail, info, snippet: template, rank }: Option): Completion {
  const base = { label, type: kind, detail, info: info ?? undefined, boost: rank * BOOST_PER_RANK };
  if (!template) return base;
  return {
    ...base,
    apply(view, selected, from, to) {
      snippet(template)(view, selected, from, to);
      if (/[=&]\$/.test(template) && kind !== "keyword") startCompletion(view);
    },
  };
}

async function fetchCompletions(story: Story, context: CompletionContext): Promise<CompletionResult | null> {
  const { doc, readOnly } = context.state;
  if (readOnly || !(context.explicit || context.matchBefore(TRIGGER_PATTERN))) return null;
  const position = toPosition(doc, context.pos);
  // The Problems panel already reports engine errors.
  const answer = await story.engine.call("complete", { ...position }).catch(() => null);
  if (!answer?.result.options.length) return null;
  const { column, options, more } = answer.result;
  return {
    from: Math.min(context.pos, toOffset(doc, { line: position.line, column })),
    options: options.map(toCompletion),
    validFor: more ? undefined : WORD,
  };
}

function renderKindLabel({ type = "" }: Completion): Node {
  return Object.assign(document.createElement("span"), { className: "completion-kind", textContent: type });
}

/** Closes the list if the selected option is already typed in full, so that Enter inserts a line break. */
function closeIfComplete(view: EditorView): boolean {
  const { state } = view;
  const selected = selectedCompletion(state);
  const { head } = state.selection.main;
  if (
    selected &&
    !selected.apply &&
    state.sliceDoc(Math.max(0, head - selected.label.length), head) === selected.label
  ) {
    closeCompletion(view);
  }
  return false;
}

export function createCompletionExtension(story: Story): Extension {
  return [
    Prec.highest(keymap.of([{ key: "Enter", run: closeIfComplete }])),
    autocompletion({
      override: [
        (context) => (story.engine.status.peek() === "ready" ? fetchCompletions(story, context) : null),
      ],
      icons: false,
      maxRenderedOptions: 40,
      addToOptions: [{ render: renderKindLabel, position: 90 }],
    }),
    // A list that scrolls must be able to take the focus.
    EditorView.updateListener.of(({ view }) => {
      view.dom.querySelector(".cm-tooltip-autocomplete > ul")?.setAttribute("tabindex", "0");
    }),
    closeBrackets(),
    keymap.of(closeBracketsKeymap),
    // Takes precedence over the snippet's Tab binding, which moves to the next field.
    Prec.highest(keymap.of([{ key: "Tab", run: acceptCompletion }])),
  ];
}
