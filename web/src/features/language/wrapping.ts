import { countColumn, type Range } from "@codemirror/state";
import { Decoration, type EditorView, ViewPlugin } from "@codemirror/view";

/** In columns. A larger indent would leave too little width for the text on a phone. */
const MAX_INDENT = 16;
const HANGING_INDENT = 2;

function buildIndentDecorations({ state, visibleRanges }: EditorView) {
  const decorations: Range<Decoration>[] = [];
  for (const { from, to } of visibleRanges) {
    for (let offset = from; offset <= to;) {
      const line = state.doc.lineAt(offset);
      const depth = countColumn(line.text, state.tabSize, Math.max(0, line.text.search(/\S/)));
      const attributes = {
        class: "hanging",
        style: `--hang: ${Math.min(depth + HANGING_INDENT, MAX_INDENT)}ch`,
      };
      if (line.from >= from && !line.text.startsWith("\t"))
        decorations.push(Decoration.line({ attributes }).range(line.from));
      offset = line.to + 1;
    }
  }
  return Decoration.set(decorations);
}

/** Indents the continuation of a wrapped line past its own indentation, so that the nesting stays visible. */
export const hangingIndent = ViewPlugin.define(
  (view) => ({
    lines: buildIndentDecorations(view),
    update({ docChanged, viewportChanged }) {
      if (docChanged || viewportChanged) this.lines = buildIndentDecorations(view);
    },
  }),
  { decorations: ({ lines }) => lines },
);
