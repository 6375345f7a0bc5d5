/** The index, in localStorage, of the stories' copies in IndexedDB. */
import { clearDocument } from "y-indexeddb";

const COPY_KEY_PREFIX = "troperoom.copy.";
const MARK_KEY_PREFIX = "troperoom.unsaved.";
const UNUSED_COPY_TTL_MS = 30 * 24 * 3600_000;

export type StoryTarget = { file: string; invite?: never } | { invite: string; file?: never };

export interface CopyRecord {
  /** The name of the copy's IndexedDB database. */
  id: string;
  participant: string;
  document: string;
  epoch: string;
  account: string | null;
  /** How the story was opened. The field's name is part of the format stored in browsers. */
  door: StoryTarget;
  name: string;
  usedAt: number;
  /** If set, the copy must never be synchronised again. */
  retired: boolean;
}

function getStorageEntries(prefix: string): [string, string][] {
  return Object.entries<string>(localStorage).filter(([key]) => key.startsWith(prefix));
}

export function listCopies(): CopyRecord[] {
  return getStorageEntries(COPY_KEY_PREFIX).map(([, json]) => JSON.parse(json));
}

export function isSameTarget(one: StoryTarget, other: StoryTarget): boolean {
  return one.file === other.file && one.invite === other.invite;
}

export function saveCopyRecord(copy: CopyRecord): void {
  localStorage.setItem(COPY_KEY_PREFIX + copy.id, JSON.stringify(copy));
}

/**
 * Maps a localStorage key to an edit count. Tabs share a copy, and each tab sets one mark on it while that tab
 * has edits that may not be in the file.
 */
export type UnsavedMarks = Map<string, string>;

export function getUnsavedMarks(copy: CopyRecord): UnsavedMarks {
  return new Map(getStorageEntries(`${MARK_KEY_PREFIX}${copy.id}.`));
}

export function getMarkKey(copy: CopyRecord, clientId: number): string {
  return `${MARK_KEY_PREFIX}${copy.id}.${clientId}`;
}

export function setUnsavedMark(key: string, editCount: number): [string, string] {
  localStorage.setItem(key, String(editCount));
  return [key, String(editCount)];
}

/** Removes each of `marks` whose stored edit count has not changed. */
export function clearUnsavedMarks(marks: UnsavedMarks): void {
  for (const [key, editCount] of marks)
    if (localStorage.getItem(key) === editCount) localStorage.removeItem(key);
}

/** Deletes the retired or expired copies that have no unsaved edits and are not open in any tab. */
export function deleteUnusedCopies(): void {
  for (const copy of listCopies()) {
    if (getUnsavedMarks(copy).size || !(copy.retired || Date.now() - copy.usedAt > UNUSED_COPY_TTL_MS))
      continue;
    void navigator.locks?.request(copy.id, { ifAvailable: true }, async (lock) => {
      if (!lock) return;
      await clearDocument(copy.id);
      localStorage.removeItem(COPY_KEY_PREFIX + copy.id);
    });
  }
}
