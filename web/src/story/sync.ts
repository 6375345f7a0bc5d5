import { batch, computed, effect, signal } from "@preact/signals";
import type * as Y from "yjs";
import type { Room } from "@/relay/room";
import type { Replica } from "./replica";

const OWN_EDIT_DELAY_MS = 120;
const REMOTE_EDIT_DEBOUNCE_MS = 400;

/** held: the relay rejects local edits. synced: the relay has stored them. saved: the file has them too. */
export type SyncStatus = "offline" | "held" | "syncing" | "synced" | "saved";

/** Derives the sync status of the local text from the relay's acknowledgements only. */
export class SyncTracker {
  /** The number of local edits that the relay had stored at `position` in its log. */
  private readonly acknowledged = signal({ edits: 0, position: 0 });
  /** The log position of the local text, or null if the text has changed since the last flush. */
  private readonly position = signal<number | null>(null);
  private changeCount = 0;
  private isFlushing = false;
  private timer: ReturnType<typeof setTimeout> | undefined;

  /** This browser holds typing that the relay has not stored. */
  readonly hasUnsentEdits = computed(() => this.replica.editCount.value > this.acknowledged.value.edits);

  readonly status = computed<SyncStatus>(() => {
    const { online, dropped, state, saveStatus } = this.room;
    if (!online.value) return "offline";
    if (this.hasUnsentEdits.value) return dropped.value || !state.value?.can_write ? "held" : "syncing";
    if (this.replica.foreignMarks.exist.value) return "synced";
    const saved = saveStatus.value;
    const position = this.position.value;
    return saved && !saved.problem && position !== null && saved.position >= position ? "saved" : "synced";
  });

  constructor(
    private readonly room: Room,
    private readonly replica: Replica,
  ) {}

  /** Returns a cleanup function. */
  start(): () => void {
    const { room, replica } = this;
    const handleTextChange = (_event: unknown, transaction: Y.Transaction) => {
      this.changeCount++;
      this.position.value = null;
      if (transaction.local) this.scheduleFlush(OWN_EDIT_DELAY_MS, false);
      else if (!this.hasUnsentEdits.peek()) this.scheduleFlush(REMOTE_EDIT_DEBOUNCE_MS, true);
    };
    replica.text.observe(handleTextChange);
    const stopFlushing = effect(() => {
      void room.uploads.value;
      void replica.adoptionCount.value;
      if (room.online.value && !room.dropped.value) this.scheduleFlush(0, true);
    });
    const stopMarkingSaved = effect(() => {
      const saved = room.saveStatus.value;
      if (!saved || saved.problem || this.hasUnsentEdits.value) return;
      if (saved.position >= this.acknowledged.value.position) replica.markSaved();
    });
    return () => {
      replica.text.unobserve(handleTextChange);
      stopFlushing();
      stopMarkingSaved();
      clearTimeout(this.timer);
    };
  }

  private scheduleFlush(delayMs: number, restart: boolean): void {
    if (this.timer !== undefined && !restart) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.timer = undefined;
      if (this.isFlushing) this.scheduleFlush(OWN_EDIT_DELAY_MS, false);
      else void this.sendFlush();
    }, delayMs);
  }

  private async sendFlush(): Promise<void> {
    const { changeCount } = this;
    // Until we have answered the relay's sync step 1, it has not seen what was typed offline.
    const edits = this.room.uploads.value ? this.replica.editCount.value : 0;
    this.isFlushing = true;
    try {
      const { position } = await this.room.flush();
      batch(() => {
        if (edits > this.acknowledged.value.edits) this.acknowledged.value = { edits, position };
        if (changeCount === this.changeCount) this.position.value = position;
      });
      if (changeCount !== this.changeCount) this.scheduleFlush(REMOTE_EDIT_DEBOUNCE_MS, false);
    } catch {
      // Otherwise the effect in `start` flushes again, on reconnection or when `room.dropped` is cleared.
      if (this.room.online.value && !this.room.dropped.value) this.scheduleFlush(1000, false);
    } finally {
      this.isFlushing = false;
    }
  }
}
