import { signal } from "@preact/signals";
import { type CopyRecord, getUnsavedMarks, listCopies, type UnsavedMarks } from "./copies";

/**
 * Tracks the marks that other tabs put on a copy. A tab holds a Web Lock named by its mark's key, so the
 * lock becomes available when that tab closes or crashes and can no longer send its own typing.
 */
export class ForeignMarks {
  /** Another tab has unsaved typing that this tab may lack. */
  readonly exist = signal(false);
  private readonly watchedKeys = new Set<string>();
  private readonly controller = new AbortController();

  /** `adoptEdits` loads the edits that a mark refers to, and adds the mark to `ownMarks`. */
  constructor(
    private readonly copy: CopyRecord,
    private readonly ownMarks: UnsavedMarks,
    private readonly adoptEdits: (key: string, editCount: string) => Promise<void>,
  ) {}

  start(): void {
    addEventListener("storage", () => this.refreshMarks(), { signal: this.controller.signal });
    this.refreshMarks();
  }

  stop(): void {
    this.controller.abort();
  }

  private getMarks(): UnsavedMarks {
    // The typing in a retired copy is offered to its owner instead.
    if (listCopies().some(({ id, retired }) => retired && id === this.copy.id)) return new Map();
    return new Map(
      [...getUnsavedMarks(this.copy)].filter(([key, editCount]) => this.ownMarks.get(key) !== editCount),
    );
  }

  private refreshMarks(): void {
    if (this.controller.signal.aborted) return;
    const marks = this.getMarks();
    this.exist.value = marks.size > 0;
    for (const key of marks.keys()) if (!this.watchedKeys.has(key)) void this.adoptWhenClosed(key);
  }

  private async adoptWhenClosed(key: string): Promise<void> {
    const { signal } = this.controller;
    this.watchedKeys.add(key);
    try {
      await navigator.locks?.request(key, { mode: "shared", signal }, () => {});
      const editCount = this.getMarks().get(key);
      if (editCount !== undefined && !signal.aborted) await this.adoptEdits(key, editCount);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    this.watchedKeys.delete(key);
    this.refreshMarks();
  }
}
