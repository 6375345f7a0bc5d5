import { type Extension, type Range, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";
import { untracked } from "@preact/signals";
import type { Story } from "@/studio";

/**
 * Creates decorations that are rebuilt when a signal read by `buildRanges` changes, and otherwise mapped
 * through edits.
 */
export function createDecorationLayer(buildRanges: (story: Story) => Range<Decoration>[]) {
  const setDecorations = StateEffect.define<DecorationSet>();
  const extension: Extension = StateField.define<DecorationSet>({
    create: () => Decoration.none,
    update: (decorations, { effects, changes }) =>
      effects.find((effect) => effect.is(setDecorations))?.value ?? decorations.map(changes),
    provide: (field) => EditorView.decorations.from(field),
  });
  const start = (story: Story) => {
    let isEmpty = true;
    story.addEffect(() => {
      const ranges = buildRanges(story);
      if (isEmpty && !ranges.length) return;
      isEmpty = !ranges.length;
      untracked(() => story.view.dispatch({ effects: setDecorations.of(Decoration.set(ranges, true)) }));
    });
  };
  return { extension, start };
}
