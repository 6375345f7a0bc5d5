import { signal } from "@preact/signals";
import type { Entry, ErrorInfo, SessionCorpus } from "@/generated/protocol";
import { toErrorInfo } from "@/relay/errors";
import { callApi } from "@/relay/http";
import type { Room } from "@/relay/room";

/** The session's corpus. It is fetched again when the relay says that it changed, or after a failure. */
export class CorpusLoader {
  readonly corpus = signal<SessionCorpus | null>(null);
  private version = "";
  private pendingFetch: Promise<SessionCorpus> | null = null;

  constructor(private readonly entry: Entry) {}

  async getCorpus(version: string): Promise<SessionCorpus> {
    if (version !== this.version) this.pendingFetch = null;
    this.version = version;
    this.pendingFetch ??= callApi<SessionCorpus>("GET", "/api/corpus", undefined, this.entry.ticket);
    const { pendingFetch } = this;
    try {
      const corpus = await pendingFetch;
      if (pendingFetch === this.pendingFetch) this.corpus.value = corpus;
      return corpus;
    } catch (error) {
      if (pendingFetch === this.pendingFetch) this.pendingFetch = null;
      throw error;
    }
  }
}

/** The user's own files that the story imports, and its sidecars. */
export class Imports {
  readonly files = signal<Record<string, string | null>>({});
  /** Files that the host has yet to agree to share. */
  readonly withheld = signal<string[]>([]);
  readonly problem = signal<ErrorInfo | null>(null);
  /** Incremented whenever the files on the relay may have changed. */
  readonly version = signal(0);
  private paths: string[] = [];
  private fetchedKey = "";

  constructor(private readonly room: Room) {}

  /** Fetches `paths` into `files`. Returns false, leaving `files` as it is, if current, offline or rejected. */
  async fetchFiles(paths: string[]): Promise<boolean> {
    const requestKey = JSON.stringify([this.version.peek(), paths]);
    if (requestKey === this.fetchedKey || !this.room.online.peek()) return false;
    try {
      const { files, withheld } = await this.room.request("files", { paths });
      this.paths = paths;
      this.fetchedKey = requestKey;
      this.files.value = files;
      this.withheld.value = withheld;
      this.problem.value = null;
      return true;
    } catch (error) {
      this.problem.value = toErrorInfo(error);
      return false;
    }
  }

  async approveFile(path: string): Promise<void> {
    await this.room.request("files", { paths: this.paths, approve: [path] });
  }
}
