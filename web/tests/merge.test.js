import assert from "node:assert/strict";
import { test } from "node:test";
import { create as createGenerator, int32, oneOf } from "lib0/prng";
import { computeMissingChanges } from "../src/features/recovery/merge.ts";

/** Returns `current` after "Apply as an edit". */
function mergeTexts(base, recovered, current) {
  return computeMissingChanges(base, recovered, current).reduceRight(
    (text, { from, to, insert }) => text.slice(0, from) + insert + text.slice(to),
    current,
  );
}

// Each case holds the base, recovered, current and expected texts.
const CASES = {
  "changes to distant lines are combined": ["a\nb\nc\n", "a\nb\nc2\n", "a1\nb\nc\n", "a1\nb\nc2\n"],
  "changes to adjacent lines are combined": ["a\nb\n", "a\nb2\n", "a1\nb\n", "a1\nb2\n"],
  "a line is appended after a changed last line": ["a\nb", "a\nb\nnew", "a\nb1", "a\nb1\nnew"],
  "a synchronised insertion is not repeated": ["a\n", "a\nnew\n", "a1\nnew\n", "a1\nnew\n"],
  "a partial insertion is completed": ["a\n", "a\nnew line\nmore\n", "a\nnew li\n", "a\nnew line\nmore\n"],
  "two insertions both remain": ["a\nz\n", "a\nx {\n}\nz\n", "a\ny {\n}\nz\n", "a\ny {\n}\nx {\n}\nz\n"],
  "the recovered text wins a conflict": ["a\n", "mine\n", "theirs\n", "mine\n"],
  "the last line is deleted with its line break": ["a\nb\nc", "a\nb", "a1\nb\nc", "a1\nb"],
};

for (const [name, [base, recovered, current, expected]] of Object.entries(CASES)) {
  test(name, () => assert.equal(mergeTexts(base, recovered, current), expected));
}

test("a change covers only the differing lines, in UTF-16 offsets of the current text", () => {
  assert.deepEqual(computeMissingChanges("a\nb\nc\nd\n", "a\nb\nc2\nd\n", "😀\nb\nc\nd\n"), [
    { from: 5, to: 7, insert: "c2\n" },
  ]);
});

test("random texts: the recovered edits are applied exactly once, and no other edit is reverted", () => {
  const generator = createGenerator(1);
  const generateText = () =>
    Array.from({ length: int32(generator, 0, 7) }, () => oneOf(generator, ["a", "😀", "}\n", "\n"])).join("");
  for (let round = 0; round < 2000; round++) {
    const [base, edited] = [generateText(), generateText()];
    const message = JSON.stringify({ base, edited });
    assert.equal(mergeTexts(base, edited, base), edited, message);
    assert.deepEqual(computeMissingChanges(base, edited, edited), [], message);
    assert.deepEqual(computeMissingChanges(base, base, edited), [], message);
  }
});
