// The least client that every relay under test accepts. Hocuspocus wants the room's name before each message.
import * as decoding from "lib0/decoding";
import * as encoding from "lib0/encoding";
import WebSocket from "ws";

const [SYNC, AWARENESS, AUTH] = [0, 1, 2];
const [STEP1, STEP2, UPDATE] = [0, 1, 2];

export class Client {
  onUpdate = null;
  onCursors = null;

  constructor({ url, prefix }) {
    this.prefix = prefix;
    this.socket = new WebSocket(url, { perMessageDeflate: false, skipUTF8Validation: true });
    this.synced = new Promise((resolve, reject) => {
      this.socket.on("error", reject).on("close", (code, why) => reject(new Error(`closed: ${code} ${why}`)));
      this.hasSynced = resolve;
    });
    this.socket.on("message", (frame) => this.receive(frame));
    this.socket.on("open", () => {
      if (prefix) this.send([AUTH, 0], new Uint8Array());
      this.send([SYNC, STEP1], Uint8Array.of(0));
    });
  }

  send(kinds, payload) {
    const frame = encoding.encode((encoder) => {
      if (this.prefix) encoding.writeVarString(encoder, this.prefix);
      for (const kind of kinds) encoding.writeVarUint(encoder, kind);
      encoding.writeVarUint8Array(encoder, payload);
    });
    this.socket.send(frame);
  }

  sendUpdate(update) {
    this.send([SYNC, UPDATE], update);
  }

  sendCursor(client, clock, state) {
    const entry = encoding.encode((encoder) => {
      for (const number of [1, client, clock]) encoding.writeVarUint(encoder, number);
      encoding.writeVarString(encoder, JSON.stringify(state));
    });
    this.send([AWARENESS], entry);
  }

  receive(frame) {
    if (!this.hasSynced && !this.onUpdate) return;
    const decoder = decoding.createDecoder(frame);
    if (this.prefix) decoding.readVarUint8Array(decoder);
    const kind = decoding.readVarUint(decoder);
    if (kind === AWARENESS) this.onCursors?.(cursors(decoding.readVarUint8Array(decoder)));
    if (kind !== SYNC) return;
    const step = decoding.readVarUint(decoder);
    if (step !== STEP1) this.onUpdate?.(decoding.readVarUint8Array(decoder));
    if (step === STEP2) {
      this.hasSynced?.();
      this.hasSynced = null;
    }
  }
}

function* cursors(payload) {
  const decoder = decoding.createDecoder(payload);
  for (let left = decoding.readVarUint(decoder); left > 0; left--) {
    yield [decoding.readVarUint(decoder), decoding.readVarUint(decoder)];
    decoding.readVarUint8Array(decoder);
  }
}
