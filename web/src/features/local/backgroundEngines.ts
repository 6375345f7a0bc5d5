/** Background engines, for the stories that an agent works on while no tab shows them. */
import { Text } from "@codemirror/state";
import { signal } from "@preact/signals";
import { Awareness } from "y-protocols/awareness";
import * as Y from "yjs";
import { Engine } from "@/engine/engine";
import { serveCalls } from "@/engine/serving";
import { type Entry, TEXT_NAME } from "@/generated/protocol";
import { Room } from "@/relay/room";
import { callApi, Revision } from "@/studio";

const controllers = new Map<string, AbortController>();

/** Runs an engine for exactly the stories in `files`. A Web Lock selects one tab for each story. */
export function syncBackgroundEngines(files: string[]): void {
  for (const [file, controller] of controllers) {
    if (files.includes(file)) continue;
    controller.abort();
    controllers.delete(file);
  }
  for (const file of files.filter((candidate) => !controllers.has(candidate))) {
    const controller = new AbortController();
    controllers.set(file, controller);
    navigator.locks
      ?.request(`troperoom:engine:${file}`, { signal: controller.signal }, () =>
        runBackgroundEngine(file, controller),
      )
      // The agent gets an error that no engine answered, and its next call requests an engine again.
      .catch(() => {})
      .finally(() => controllers.get(file) === controller && controllers.delete(file));
  }
}

async function runBackgroundEngine(file: string, controller: AbortController): Promise<void> {
  const entry = await callApi<Entry>("POST", "/api/documents", { file });
  controller.signal.throwIfAborted();
  const doc = new Y.Doc();
  const text = doc.getText(TEXT_NAME);
  const revision = signal(new Revision(Text.empty));
  text.observe(() => {
    revision.value = new Revision(Text.of(text.toString().split("\n")));
  });
  const room = new Room(entry.socket, new Awareness(doc));
  const engine = new Engine(entry, room, revision);
  const stopServing = serveCalls(room, engine);
  await new Promise((resolve) => {
    controller.signal.addEventListener("abort", resolve);
    room.closed.subscribe((problem) => problem && resolve(problem));
  });
  stopServing();
  engine.destroy();
  room.destroy();
  doc.destroy();
}
