/** The one boundary between the engine's positions and the editor's UTF-16 offsets. */
import type { ChangeDesc, Text } from "@codemirror/state";

/** Both count from 1, and a column counts code points. */
export interface TextPosition {
  line: number;
  column: number;
}

/** The end is exclusive. Without a column it is the whole line; without an end, an empty range. */
export interface TextRange {
  line: number;
  column?: number | null;
  end_line?: number | null;
  end_column?: number | null;
}

export interface OffsetRange {
  from: number;
  to: number;
}

/** A position past the end of its line, or of `doc`, is clamped to that end. */
export function toOffset(doc: Text, { line, column }: TextPosition): number {
  if (line > doc.lines) return doc.length;
  const { from, text } = doc.line(Math.max(line, 1));
  let index = 0;
  for (let currentColumn = 1; currentColumn < column && index < text.length; currentColumn++) {
    index += (text.codePointAt(index) ?? 0) > 0xffff ? 2 : 1;
  }
  return from + index;
}

export function toPosition(doc: Text, offset: number): TextPosition {
  const line = doc.lineAt(offset);
  return { line: line.number, column: [...line.text.slice(0, offset - line.from)].length + 1 };
}

export function toOffsets(doc: Text, { line, column, end_line, end_column }: TextRange): OffsetRange {
  const from = toOffset(doc, { line, column: column ?? 1 });
  const to = toOffset(doc, { line: end_line ?? line, column: end_column ?? column ?? Infinity });
  return { from, to: Math.max(from, to) };
}

/** A snapshot of the text, linked to later changes so that positions in late engine results can be mapped. */
export class Revision {
  private next?: { changes: ChangeDesc; revision: Revision };
  readonly doc: Text;

  constructor(doc: Text) {
    this.doc = doc;
  }

  get isLatest(): boolean {
    return !this.next;
  }

  appendRevision(changes: ChangeDesc, doc: Text): Revision {
    this.next = { changes, revision: new Revision(doc) };
    return this.next.revision;
  }

  /** Converts `range`, given in this revision, to offsets in the latest revision. */
  locate(range: TextRange): OffsetRange {
    let { from, to } = toOffsets(this.doc, range);
    for (let step = this.next; step; step = step.revision.next) {
      from = step.changes.mapPos(from, 1);
      to = Math.max(from, step.changes.mapPos(to, -1));
    }
    return { from, to };
  }
}
