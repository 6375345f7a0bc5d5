import type { CorpusFile, Json } from "@/generated/protocol";

/** The page's first message. */
export interface StartMessage {
  /** Null where the page has no shared memory. */
  interrupt: Int32Array | null;
}

/** A request to the engine's Python bridge. */
export type Operation =
  | { op: "corpus"; digest: string; files: CorpusFile[]; manifest: Json }
  | { op: "story"; path: string; text: string }
  | { op: "files"; files: Record<string, string | null> }
  | { op: "call"; method: string; args?: Json; page?: number | null };

/** The reply to each message: the bridge's JSON, or the fatal error that stopped Python. */
export type WorkerReply = { json: string } | { fatal: string };
