import { effect, signal, untracked } from "@preact/signals";
import { wait } from "lib0/promise";
import { uuidv4 } from "lib0/random";
import { prestartPythonWorker } from "@/engine/python";
import type { Entry, ErrorInfo, Join } from "@/generated/protocol";
import { toErrorInfo } from "@/relay/errors";
import { callApi, identity, retryUntilReachable } from "@/relay/http";
import { Room } from "@/relay/room";
import { type CopyRecord, isSameTarget, type StoryTarget } from "@/story/copies";
import { deleteCopies } from "@/story/erasure";
import { closeAndRecover, loadRecoveredTexts, unlistRecoveredText } from "@/story/recoveredTexts";
import { canResumeCopy, Replica } from "@/story/replica";
import { Story } from "@/story/story";
import { createPreference } from "@/ui/preferences";
import { features } from "./feature";

const DEVICE_KEY = "troperoom.device";
const REJOIN_CODES = ["stale_epoch", "unauthorized", "bad_message"];

type SessionStage =
  | { kind: "needsName"; name: string; error?: string }
  | { kind: "connecting"; unreachable?: boolean }
  | { kind: "awaitingAdmission" }
  | { kind: "open"; story: Story }
  | { kind: "stopped"; problem: ErrorInfo };

const guestPreference = createPreference<{ name: string; invite: string } | null>("guest", null);

/** Connects this tab to one story, and rejoins if the relay rejects the tab's ticket or epoch. */
export class StorySession {
  readonly stage = signal<SessionStage>({ kind: "connecting" });
  private replica: Replica | null = null;
  private closeRoom = () => {};
  private failureCount = 0;

  constructor(private target: StoryTarget) {}

  get story(): Story | null {
    return this.stage.value.kind === "open" ? this.stage.value.story : null;
  }

  start(): void {
    const { invite } = this.target;
    // In modes with sign-in, the relay already knows the guest's name.
    if (!invite || guestPreference.value?.invite === invite || identity.value?.mode !== "folder")
      void this.joinRoom();
    else this.stage.value = { kind: "needsName", name: guestPreference.value?.name ?? "" };
  }

  joinAs(name: string): void {
    guestPreference.value = { name, invite: this.target.invite ?? "" };
    void this.joinRoom();
  }

  async joinRoom(): Promise<void> {
    // An open story stays visible and editable until the new connection replaces it.
    const showConnecting = (unreachable: boolean) => {
      if (!this.story) this.stage.value = { kind: "connecting", unreachable };
    };
    showConnecting(false);
    try {
      const entry = await retryUntilReachable(
        () => this.requestEntry(),
        () => showConnecting(true),
      );
      if (currentSession.peek() !== this) return;
      prestartPythonWorker();
      this.stage.value = { kind: "connecting" };
      this.closeRoom();
      if (this.replica && !canResumeCopy(this.replica.copy, entry)) this.closeReplica();
      this.replica ??= await Replica.openForEntry(entry, this.target);
      if (currentSession.peek() !== this) return this.close();
      unlistRecoveredText(this.replica.copy);
      this.connectRoom(entry, this.replica);
    } catch (error) {
      await this.stopWithError(toErrorInfo(error));
    }
  }

  close(): void {
    this.closeRoom();
    this.replica?.close();
    this.replica = null;
  }

  private requestEntry(): Promise<Entry> {
    if (this.target.invite === undefined)
      return callApi("POST", "/api/documents", { file: this.target.file });
    const device = localStorage.getItem(DEVICE_KEY) ?? uuidv4();
    localStorage.setItem(DEVICE_KEY, device);
    const name = guestPreference.value?.name ?? identity.value?.name ?? "Guest";
    return callApi("POST", "/api/join", { invite: this.target.invite, name, device } satisfies Join);
  }

  private connectRoom(entry: Entry, replica: Replica): void {
    const room = new Room(entry.socket, replica.awareness);
    let story: Story | undefined;
    const cleanups = [
      room.waiting.subscribe((waiting) => {
        if (waiting && !story) this.stage.value = { kind: "awaitingAdmission" };
      }),
      effect(() => {
        const state = room.state.value;
        if (!state) return;
        if (state.file && this.target.file !== undefined) this.updateFileKey(state.file);
        const joinRequestCount = state.host?.knocks.length;
        document.title = `${joinRequestCount ? `(${joinRequestCount}) ` : ""}${state.name} · Troperoom`;
        replica.updateRecord({ name: state.name, door: this.target });
        if (story || !room.online.value) return;
        story = untracked(() => new Story(entry, room, replica, features));
        this.stage.value = { kind: "open", story };
        void loadRecoveredTexts((copy) => isEarlierCopy(copy, replica.copy));
      }),
      room.closed.subscribe(
        (problem) => problem && queueMicrotask(() => this.handleRoomClosed(problem, replica, story)),
      ),
    ];
    this.closeRoom = () => {
      this.closeRoom = () => {};
      for (const cleanup of cleanups) cleanup();
      story?.destroy();
      room.destroy();
    };
  }

  private async handleRoomClosed(problem: ErrorInfo, replica: Replica, story?: Story): Promise<void> {
    if (!REJOIN_CODES.includes(problem.code)) {
      if (story && !story.sync.hasUnsentEdits.value) replica.markSaved();
      const stopping = this.stopWithError(problem);
      if (problem.code === "erased") void deleteCopies(replica.copy.document, false);
      return stopping;
    }
    if (problem.code !== "unauthorized") replica.updateRecord({ retired: true });
    // Back off, so that a recurring error does not cause a busy loop.
    await wait(Math.min(this.failureCount++ * 500, 10_000));
    return this.joinRoom();
  }

  private async stopWithError(problem: ErrorInfo): Promise<void> {
    if (problem.code === "bad_request" && this.target.invite && !this.replica) {
      this.stage.value = {
        kind: "needsName",
        name: guestPreference.value?.name ?? "",
        error: problem.message,
      };
      return;
    }
    this.stage.value = { kind: "stopped", problem };
    this.closeRoom();
    this.closeReplica();
    await loadRecoveredTexts((copy) => isSameTarget(copy.door, this.target));
  }

  private closeReplica(): void {
    if (this.replica) closeAndRecover(this.replica);
    this.replica = null;
  }

  private updateFileKey(file: string): void {
    if (file === this.target.file) return;
    this.target = { file };
    history.replaceState(null, "", buildStoryUrl(file));
  }
}

export const currentSession = signal<StorySession | null>(null);

export function parseStoryTarget(url: URL): StoryTarget | null {
  const invite = url.pathname.match(/^\/join\/([^/]+)/)?.[1];
  const file = url.searchParams.get("file");
  return invite ? { invite } : file ? { file } : null;
}

/** Closes the current story and opens `target`, unless it is null. The caller updates the page's URL. */
export function openStory(target: StoryTarget | null): void {
  const previous = currentSession.peek();
  currentSession.value = target && new StorySession(target);
  previous?.close();
  currentSession.peek()?.start();
}

export function buildStoryUrl(file: string): string {
  return `/?${new URLSearchParams({ file })}`;
}

/**
 * Whether `copy` is an older copy of the same story as `current`. If the relay has lost its database, a guest's
 * old copy can be matched only by name.
 */
function isEarlierCopy(copy: CopyRecord, current: CopyRecord): boolean {
  if (copy.id === current.id) return false;
  if (copy.document === current.document) return copy.participant === current.participant;
  const areBothGuests = Boolean(copy.door.invite && current.door.invite);
  return isSameTarget(copy.door, current.door) || (areBothGuests && copy.name === current.name);
}
