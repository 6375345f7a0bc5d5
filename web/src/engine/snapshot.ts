/** Stores Python's memory with the engine and a corpus loaded, so that the next page load skips start-up. */
import { createStore, del, get, set } from "idb-keyval";

export interface Snapshot {
  /** Identifies the builds of Pyodide and the engine that made the snapshot. */
  build: string;
  /** The corpus's digest, and the bridge's reply to loading it. */
  corpus: string;
  reply: string;
  memory: Blob;
}

const KEY = "latest";
const openStore = () => createStore("troperoom-engine", "snapshots");

/** The snapshot is only a cache, so storage that is full or forbidden is treated as empty. */
async function ignoreErrors<Result>(action: () => Promise<Result>): Promise<Result | undefined> {
  try {
    return await action();
  } catch {
    return undefined;
  }
}

export async function findSnapshot(build: string): Promise<Snapshot | undefined> {
  const snapshot = await ignoreErrors(() => get<Snapshot>(KEY, openStore()));
  return snapshot?.build === build ? snapshot : undefined;
}

export function storeSnapshot(createSnapshot: () => Snapshot): Promise<void> {
  return ignoreErrors(() => set(KEY, createSnapshot(), openStore()));
}

export function deleteSnapshot(): Promise<void> {
  return ignoreErrors(() => del(KEY, openStore()));
}
