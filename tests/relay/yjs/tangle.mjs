// Four Yjs documents edit a short text, undo and redo, and seldom hear of each other. Prints, for each seed
// up to the argument, the updates in the order made (base64) and the text that they come to.
import * as prng from "lib0/prng";
import * as Y from "yjs";

function tangle(seed) {
  const random = prng.create(seed);
  const updates = [];
  const peers = Array.from({ length: 4 }, () => {
    const doc = new Y.Doc();
    doc.clientID = prng.uint32(random, 1, 2 ** 31);
    doc.on("update", (update, origin) => origin === "heard" || updates.push(update));
    const text = doc.getText("text");
    return { doc, text, history: new Y.UndoManager(text, { captureTimeout: 0 }) };
  });
  const catchUp = ({ doc }) => Y.applyUpdate(doc, Y.mergeUpdates(updates), "heard");
  for (let step = 0; step < 80; step++) {
    const peer = prng.oneOf(random, peers);
    const { text, history } = peer;
    const at = prng.uint32(random, 0, text.length);
    const insert = () => text.insert(at, prng.word(random, 1, 3));
    const remove = () => text.delete(at, Math.min(3, text.length - at));
    const others = [() => history.undo(), () => history.redo(), () => catchUp(peer)];
    prng.oneOf(random, [insert, insert, insert, remove, ...others])();
  }
  catchUp(peers[0]);
  return { updates: updates.map((u) => Buffer.from(u).toString("base64")), text: peers[0].text.toString() };
}

console.log(JSON.stringify(Array.from({ length: Number(process.argv[2]) }, (_, seed) => tangle(seed + 1))));
