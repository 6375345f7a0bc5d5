// The load generator. Reads {load, pid, rooms: [[endpoint, …], …], …} on stdin and prints its measurements.
import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import * as Y from "yjs";
import { Client } from "./client.mjs";

const plan = await json(process.stdin);
const KEYSTROKE_MS = 100;

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const quantile = (values, q) => values.sort((a, b) => a - b)[Math.floor(q * (values.length - 1))];

// User and system time of all the server's threads, in clock ticks of 10 ms.
function cpuMs() {
  const fields = readFileSync(`/proc/${plan.pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

const residentKb = () => Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${plan.pid}/status`, "utf8"))[1]);

async function join(endpoints) {
  const clients = [];
  for (const endpoint of endpoints) {
    clients.push(new Client(endpoint));
    await clients.at(-1).synced;
  }
  return clients;
}

async function until(condition) {
  for (let waited = 0; !condition(); waited += 10) {
    if (waited > 120_000) throw new Error("the replicas did not converge");
    await sleep(10);
  }
}

function writer(client) {
  const doc = new Y.Doc();
  doc.on("update", (update) => client.sendUpdate(update));
  return doc;
}

// The last client of a room times deliveries. Up to two others keep what they get, to be compared with it.
async function typingRoom(endpoints, delays) {
  const clients = await join(endpoints);
  const typists = clients.slice(0, plan.typists).map((client) => ({ client, doc: writer(client), at: [] }));
  const byId = new Map(typists.map((typist) => [typist.doc.clientID, { ...typist, edits: 0, cursors: 0 }]));
  const note = (kind, id, reached) => {
    const typist = byId.get(id);
    while (typist && typist[kind] < reached) delays[kind].push(performance.now() - typist.at[typist[kind]++]);
  };
  const [watcher, ...others] = clients.slice(plan.typists).reverse();
  const received = [watcher, ...others.slice(0, 2)].map((client) => {
    const updates = [];
    client.onUpdate = (update) => {
      updates.push(update);
      if (client === watcher) for (const [id, clock] of Y.parseUpdateMeta(update).to) note("edits", id, clock);
    };
    return updates;
  });
  watcher.onCursors = (entries) => {
    for (const [id, clock] of entries) note("cursors", id, clock);
  };
  const delivered = () => [...byId.values()].every((typist) => typist.edits === typist.at.length);
  const converged = () => {
    const expected = textOf(typists.map((typist) => Y.encodeStateAsUpdate(typist.doc)));
    return received.every((updates) => textOf(updates) === expected);
  };
  return { typists, delivered, converged };
}

function textOf(updates) {
  const doc = new Y.Doc();
  doc.transact(() => updates.forEach((update) => Y.applyUpdate(doc, update)));
  return doc.getText("text").toString();
}

async function type({ client, doc, at }, seconds) {
  const text = doc.getText("text");
  const start = performance.now() + random() * KEYSTROKE_MS;
  for (let key = 0; key < (seconds * 1000) / KEYSTROKE_MS; key++) {
    await sleep(Math.max(0, start + key * KEYSTROKE_MS - performance.now()));
    at.push(performance.now());
    text.insert(text.length, at.length % 40 ? "e" : "\n");
    const head = Y.createRelativePositionFromTypeIndex(text, text.length - 1);
    const user = { name: "Typist", color: "#1d5fc2" };
    client.sendCursor(doc.clientID, at.length, { user, cursor: { anchor: head, head } });
  }
}

const loads = {
  async typing() {
    const delays = { edits: [], cursors: [] };
    const rooms = [];
    for (const endpoints of plan.rooms) rooms.push(await typingRoom(endpoints, delays));
    const typeFor = async (seconds) => {
      await Promise.all(rooms.flatMap((room) => room.typists.map((typist) => type(typist, seconds))));
      await until(() => rooms.every((room) => room.delivered()));
    };
    await typeFor(2); // Lets Node's compiler warm up.
    delays.edits.length = delays.cursors.length = 0;
    const before = cpuMs();
    await typeFor(plan.seconds);
    const spent = cpuMs() - before;
    await until(() => rooms.every((room) => room.converged()));
    return {
      "CPU µs/edit": (spent * 1000) / delays.edits.length,
      "edit median ms": quantile(delays.edits, 0.5),
      "edit p99 ms": quantile(delays.edits, 0.99),
      "cursor p99 ms": quantile(delays.cursors, 0.99),
    };
  },

  async joining() {
    const [author, watcher] = await join(plan.rooms[0].slice(0, 2));
    const doc = writer(author);
    const text = doc.getText("text");
    let seen = 0;
    watcher.onUpdate = (update) => (seen = Y.parseUpdateMeta(update).to.get(doc.clientID) ?? seen);
    let cursor = 0;
    const keystroke = () => {
      const roll = random();
      if (roll < 0.05) cursor = Math.floor(random() * text.length);
      if (roll > 0.85 && cursor > 0) text.delete(--cursor, 1);
      else text.insert(cursor++, "etaoin \n"[Math.floor(random() * 8)]);
    };
    for (let sent = 0; sent < plan.edits; sent += 100) {
      doc.transact(() => Array.from({ length: 100 }, keystroke));
    }
    const times = [];
    for (const endpoint of plan.rooms[0].slice(2)) {
      // The author goes on typing, so that no relay can answer with what it sent the last joiner.
      doc.transact(() => Array.from({ length: 5 }, keystroke));
      text.insert(cursor++, "x");
      await until(() => seen === Y.getState(doc.store, doc.clientID));
      await sleep(50);
      const [start, joiner, updates] = [performance.now(), new Client(endpoint), []];
      joiner.onUpdate = (update) => updates.push(update);
      await joiner.synced;
      times.push(performance.now() - start);
      if (textOf(updates) !== text.toString()) throw new Error("a joiner got another text");
      joiner.socket.close();
    }
    return { "median ms": quantile(times, 0.5), "90th percentile ms": quantile(times, 0.9) };
  },

  async idle() {
    for (const endpoints of plan.rooms) await join(endpoints.slice(0, 1));
    await sleep(1000);
    const before = residentKb();
    let sockets = 0;
    for (const endpoints of plan.rooms) sockets += (await join(endpoints.slice(1))).length;
    await sleep(3000);
    return { "KB/socket": (residentKb() - before) / sockets };
  },
};

console.log(JSON.stringify(await loads[plan.load]()));
process.exit(0);
