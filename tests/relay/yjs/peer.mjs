// A stock y-websocket client. Each line on stdin is a command, answered with the client's text.
import { createInterface } from "node:readline";
import WebSocket from "ws";
import { WebsocketProvider } from "y-websocket";
import * as Y from "yjs";

const doc = new Y.Doc();
const text = doc.getText("text");
const options = { WebSocketPolyfill: WebSocket, disableBc: true, maxBackoffTime: 100 };
const provider = new WebsocketProvider(process.argv[2], "any-room-name", doc, options);

const commands = {
  read() {},
  drop: () => provider.ws?.terminate(),
  disconnect: () => provider.disconnect(),
  connect: () => provider.connect(),
  // `where` is a fraction of the text, so that the caller need not know its length.
  splice({ where, remove, insert }) {
    const characters = [...text.toString()];
    const at = Math.floor(where * characters.length);
    const offset = characters.slice(0, at).join("").length;
    const removed = characters.slice(at, at + remove).join("");
    doc.transact(() => {
      text.delete(offset, removed.length);
      text.insert(offset, insert);
    });
    provider.awareness.setLocalStateField("cursor", offset);
    return removed;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { command, ...args } = JSON.parse(line);
  const removed = commands[command](args);
  console.log(JSON.stringify({ text: text.toString(), removed: typeof removed === "string" ? removed : "" }));
}
process.exit(0);
