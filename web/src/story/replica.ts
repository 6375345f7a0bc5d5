import { batch, signal } from "@preact/signals";
import { uuidv4 } from "lib0/random";
import { fetchUpdates, IndexeddbPersistence } from "y-indexeddb";
import { Awareness } from "y-protocols/awareness";
import * as Y from "yjs";
import { type Entry, TEXT_NAME } from "@/generated/protocol";
import { identity } from "@/relay/http";
import {
  type CopyRecord,
  clearUnsavedMarks,
  getMarkKey,
  getUnsavedMarks,
  listCopies,
  type StoryTarget,
  saveCopyRecord,
  setUnsavedMark,
  type UnsavedMarks,
} from "./copies";
import { ForeignMarks } from "./foreignMarks";

const BASE_TEXT_KEY = "base";

/** This browser's copy of a story: a Y.Doc that is kept in IndexedDB, for one participant and one epoch. */
export class Replica {
  readonly doc = new Y.Doc();
  readonly text = this.doc.getText(TEXT_NAME);
  readonly awareness = new Awareness(this.doc);
  /** The number of local edits. Unsaved edits from an earlier page load count as one. */
  readonly editCount = signal(0);
  /** False if the browser refuses to store the document. */
  readonly isPersisted = signal(true);
  /** The text as it was before the first unsaved edit. */
  base = "";
  /** The marks of the unsaved typing that this document holds. */
  readonly marks: UnsavedMarks;
  readonly foreignMarks: ForeignMarks;
  /** How often this replica has adopted a closed tab's unsaved edits. Each adoption counts as one edit. */
  readonly adoptionCount = signal(0);

  private readonly markKey: string;
  private readonly database: IndexeddbPersistence;
  private releaseLocks = () => {};

  private constructor(readonly copy: CopyRecord) {
    this.marks = getUnsavedMarks(copy);
    this.markKey = getMarkKey(copy, this.doc.clientID);
    this.foreignMarks = new ForeignMarks(copy, this.marks, this.adoptEdits.bind(this));
    this.editCount.value = Math.min(this.marks.size, 1);
    this.database = new IndexeddbPersistence(copy.id, this.doc);
    // The lock keeps other tabs from deleting the copy, and the browser from freezing this tab.
    const released = new Promise<void>((resolve) => {
      this.releaseLocks = resolve;
    });
    void navigator.locks?.request(copy.id, { mode: "shared" }, () => released);
    void navigator.locks?.request(this.markKey, () => released);
    this.doc.on("beforeTransaction", (transaction) => transaction.local && this.captureBaseText());
    this.doc.on("update", (_update, _origin, _doc, transaction) => transaction.local && this.recordEdit());
  }

  static async open(copy: CopyRecord): Promise<Replica> {
    const replica = new Replica(copy);
    try {
      replica.base = (await replica.database.get(BASE_TEXT_KEY)) ?? "";
      await replica.database.whenSynced;
      replica.database.db?.addEventListener("abort", () => replica.markNotPersisted());
      replica.foreignMarks.start();
    } catch {
      replica.markNotPersisted();
    }
    return replica;
  }

  static openForEntry(entry: Entry, target: StoryTarget): Promise<Replica> {
    const { participant, document, epoch } = entry;
    const account = identity.value?.account ?? null;
    const existing = listCopies().find((copy) => canResumeCopy(copy, entry));
    const newRecord = {
      participant,
      document,
      epoch,
      door: target,
      account,
      name: "",
      usedAt: 0,
      retired: false,
    };
    return Replica.open(existing ?? { ...newRecord, id: `troperoom:${participant}:${epoch}:${uuidv4()}` });
  }

  get hasUnsavedEdits(): boolean {
    return this.marks.size > 0;
  }

  updateRecord(details: Partial<CopyRecord>): void {
    saveCopyRecord(Object.assign(this.copy, details, { usedAt: Date.now() }));
  }

  /** Clears the unsaved marks. Call it once every edit is in the file. */
  markSaved(): void {
    clearUnsavedMarks(this.marks);
    this.marks.clear();
  }

  close(): void {
    this.foreignMarks.stop();
    this.doc.destroy();
    this.releaseLocks();
  }

  private async adoptEdits(key: string, editCount: string): Promise<void> {
    const base = await this.database.get(BASE_TEXT_KEY);
    await fetchUpdates(this.database);
    if (!this.hasUnsavedEdits) this.base = base ?? "";
    this.marks.set(key, editCount);
    batch(() => {
      this.editCount.value++;
      this.adoptionCount.value++;
    });
  }

  private markNotPersisted(): void {
    this.isPersisted.value = false;
  }

  private captureBaseText(): void {
    if (!this.hasUnsavedEdits) this.base = this.text.toString();
  }

  private recordEdit(): void {
    if (!this.hasUnsavedEdits && !getUnsavedMarks(this.copy).size) {
      this.database.set(BASE_TEXT_KEY, this.base).catch(() => this.markNotPersisted());
    }
    this.marks.set(...setUnsavedMark(this.markKey, this.editCount.peek() + 1));
    this.editCount.value++;
  }
}

/** Whether `copy` may be merged with the room of `entry`. */
export function canResumeCopy(copy: CopyRecord, entry: Entry): boolean {
  const { participant, document, epoch } = entry;
  return (
    !copy.retired && copy.participant === participant && copy.document === document && copy.epoch === epoch
  );
}
