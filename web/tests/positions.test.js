import assert from "node:assert/strict";
import { test } from "node:test";
import { ChangeSet, Text } from "@codemirror/state";
import { Revision, toOffset, toOffsets, toPosition } from "../src/editor/positions.ts";

// The lines start at offsets 0, 5 and 6. The emoji takes two UTF-16 units; the accent is its own code point.
const DOC = Text.of(["a😀b", "", "e\u0301漢"]);
const WORD_RANGE = { line: 1, column: 6, end_line: 1, end_column: 9 };

/** Returns the offsets of "ida" in "char ida x" after applying each of `edits` in order. */
function locateAfterEdits(...edits) {
  const first = new Revision(Text.of(["char ida x"]));
  let latest = first;
  for (const edit of edits) {
    const changes = ChangeSet.of(edit, latest.doc.length);
    latest = latest.appendRevision(changes.desc, changes.apply(latest.doc));
  }
  assert.deepEqual([first.isLatest, latest.isLatest], [edits.length === 0, true]);
  return first.locate(WORD_RANGE);
}

test("toOffset and toPosition count columns in code points, from 1", () => {
  const offsetsByLine = [[0, 1, 3, 4], [5], [6, 7, 8, 9]];
  for (const [lineIndex, offsets] of offsetsByLine.entries()) {
    for (const [columnIndex, offset] of offsets.entries()) {
      const position = { line: lineIndex + 1, column: columnIndex + 1 };
      assert.equal(toOffset(DOC, position), offset);
      assert.deepEqual(toPosition(DOC, offset), position);
    }
  }
});

test("toOffset clamps a position outside its line or the text", () => {
  assert.equal(toOffset(DOC, { line: 1, column: 99 }), 4);
  assert.equal(toOffset(DOC, { line: 99, column: 1 }), DOC.length);
  assert.equal(toOffset(DOC, { line: 0, column: 0 }), 0);
});

test("toOffsets converts a range across lines", () => {
  assert.deepEqual(toOffsets(DOC, { line: 1, column: 3, end_line: 3, end_column: 2 }), { from: 3, to: 7 });
});

test("toOffsets returns the whole line if the column is missing or null", () => {
  assert.deepEqual(toOffsets(DOC, { line: 3 }), { from: 6, to: 9 });
  assert.deepEqual(toOffsets(DOC, { line: 1, column: null, end_line: null }), { from: 0, to: 4 });
});

test("toOffsets returns an empty range if the end is missing or precedes the start", () => {
  assert.deepEqual(toOffsets(DOC, { line: 1, column: 3 }), { from: 3, to: 3 });
  assert.deepEqual(toOffsets(DOC, { line: 3, column: 1, end_line: 1, end_column: 1 }), { from: 6, to: 6 });
});

test("locate maps a range through every later revision", () => {
  assert.deepEqual(locateAfterEdits(), { from: 5, to: 8 });
  assert.deepEqual(locateAfterEdits({ from: 0, insert: "😀\n" }, { from: 3, to: 4 }), { from: 7, to: 10 });
});

test("locate includes an insertion inside the range, but not one at either end", () => {
  assert.deepEqual(locateAfterEdits({ from: 6, insert: "__" }), { from: 5, to: 10 });
  assert.deepEqual(locateAfterEdits({ from: 5, insert: "__" }), { from: 7, to: 10 });
  assert.deepEqual(locateAfterEdits({ from: 8, insert: "__" }), { from: 5, to: 8 });
});

test("locate returns an empty range if its text was deleted or overwritten", () => {
  assert.deepEqual(locateAfterEdits({ from: 4, to: 9 }), { from: 4, to: 4 });
  assert.deepEqual(locateAfterEdits({ from: 4, to: 9, insert: "__" }), { from: 6, to: 6 });
});
