// Reads lists of updates (JSON, base64) on stdin, and prints the text that Yjs makes of each list.
import { json } from "node:stream/consumers";
import * as Y from "yjs";

function replay(updates) {
  const doc = new Y.Doc();
  try {
    for (const update of updates) Y.applyUpdate(doc, Buffer.from(update, "base64"));
  } catch (error) {
    return { error: String(error) };
  }
  return doc.getText("text").toString();
}

console.log(JSON.stringify((await json(process.stdin)).map(replay)));
