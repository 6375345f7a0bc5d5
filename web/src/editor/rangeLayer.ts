import { type Range, RangeSet, type RangeValue, StateEffect, StateField } from "@codemirror/state";

/** Creates a state field of ranges that are mapped through edits. `set` builds the effect that replaces them. */
export function createRangeLayer<Value extends RangeValue>() {
  const replace = StateEffect.define<RangeSet<Value>>();
  const field = StateField.define<RangeSet<Value>>({
    create: () => RangeSet.empty,
    update: (ranges, { effects, changes }) =>
      effects.find((effect) => effect.is(replace))?.value ?? ranges.map(changes),
  });
  return { field, set: (ranges: Range<Value>[]) => replace.of(RangeSet.of(ranges, true)) };
}
