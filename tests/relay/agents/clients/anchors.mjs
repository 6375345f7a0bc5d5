// Edits a story at random in real Yjs. Prints each update, and where Yjs puts a growing set of anchors.
import * as Y from "yjs";

let seed = Number(process.argv[2]);
const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
const pieces = ["a", "word ", "é", "e\u0301", "物語", "🎭", "👩‍🚀", "\n"];
// With "plain", the text keeps going back to ASCII.
const plain = process.argv[3] === "plain";
const docs = [new Y.Doc(), new Y.Doc()];
const anchors = [];
const steps = [];

for (let step = 0; step < 120; step++) {
  const doc = docs[random(2)];
  const text = doc.getText("text");
  const units = (offset) => [...text.toString()].slice(0, offset).join("").length;
  const length = () => [...text.toString()].length;
  let update;
  doc.once("update", (made) => (update = made));
  const at = random(length() + 1);
  const others = plain && random(2) ? [...text.toString().matchAll(/[^\0-~]+/g)].reverse() : [];
  if (others.length) doc.transact(() => others.forEach((run) => text.delete(run.index, run[0].length)));
  else if (at < length() && random(3) === 0) text.delete(units(at), units(at + 1 + random(4)) - units(at));
  else text.insert(units(at), pieces[random(pieces.length)] + pieces[random(pieces.length)]);
  for (const other of docs) Y.applyUpdate(other, update);

  const offset = random(length() + 1);
  anchors.push(Y.createRelativePositionFromTypeIndex(text, units(offset), -random(2) || 0));
  const offsets = anchors.map((anchor) => {
    const { index } = Y.createAbsolutePositionFromRelativePosition(anchor, doc);
    return [...text.toString().slice(0, index)].length;
  });
  steps.push({ update: Buffer.from(update).toString("hex"), offset, anchor: anchors.at(-1), offsets });
}
console.log(JSON.stringify(steps));
