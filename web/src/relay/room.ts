import { batch, signal } from "@preact/signals";
import * as decoding from "lib0/decoding";
import * as encoding from "lib0/encoding";
import type { Awareness } from "y-protocols/awareness";
import { messageYjsSyncStep1 } from "y-protocols/sync";
import { messageSync, WebsocketProvider } from "y-websocket";
import {
  CLOSE_CODES,
  type ClientMessage,
  CONTROL,
  type ErrorInfo,
  MESSAGES,
  type Methods,
  type Position,
  type RelayMessage,
  type Reply,
  type SaveStatus,
  type State,
  SUBPROTOCOL,
  type Usage,
} from "@/generated/protocol";
import { AppError, toErrorInfo } from "./errors";

const RESPONSE_TIMEOUT_MS = 7000;
const MAX_RESPONSE_TIMEOUT_MS = 120_000;
/** y-websocket's timeout. The relay sends a keepalive every 10 s. */
const IDLE_TIMEOUT_MS = 30_000;
/** 64 kbit/s. */
const MIN_DOWNLOAD_BYTES_PER_MS = 8;
/** Usage arrives just before and after an engine call. Rendering it immediately would delay that call. */
const USAGE_DELAY_MS = 100;

type MessageOf<Type> = Extract<RelayMessage, { type: Type }>;
type ParamsOf<Method extends keyof Methods> = Methods[Method]["params"];

/** One socket to a room: Yjs sync, presence and control messages. It reconnects until closed permanently. */
export class Room {
  readonly state = signal<State | null>(null);
  readonly saveStatus = signal<SaveStatus | null>(null);
  readonly usage = signal<Record<string, Usage>>({});
  /** The host has not yet admitted this client. */
  readonly waiting = signal(false);
  /** This client is admitted and has the room's text. */
  readonly online = signal(false);
  /** How many times this connection has sent the relay its missing updates (sync step 2). */
  readonly uploads = signal(0);
  /** Why the relay is discarding this client's updates. */
  readonly dropped = signal<ErrorInfo | null>(null);
  /** Why the relay closed the socket permanently. */
  readonly closed = signal<ErrorInfo | null>(null);

  readonly provider: WebsocketProvider;
  private readonly events = new EventTarget();
  private readonly pending = new Map<number, (reply: Pick<Reply, "result" | "error">) => void>();
  private pendingUsage: Usage[] = [];
  private lastId = 0;
  private responseTimeoutMs = RESPONSE_TIMEOUT_MS;

  constructor(socket: string, awareness: Awareness) {
    // The page's own origin is the one address that is known to reach the relay from here.
    const address = location.origin.replace(/^http/, "ws") + new URL(socket).pathname;
    const provider = new WebsocketProvider(address, "studio", awareness.doc, {
      awareness,
      protocols: [SUBPROTOCOL],
      disableBc: true,
      maxBackoffTime: 1500,
    });
    this.provider = provider;
    this.addFrameHandlers();
    this.shareOwnPresenceOnly();
    clearInterval(provider._checkInterval);
    provider._checkInterval = setInterval(() => this.checkIdleTimeout(), IDLE_TIMEOUT_MS / 10);
    provider.on("sync", (synced) => {
      this.online.value = synced;
    });
    provider.on("status", ({ status }) => status === "connecting" && this.startHandshakeTimer());
    this.startHandshakeTimer();
    provider.on("connection-close", () => this.handleDisconnect());
    provider.on("closed", ({ code, reason }) => {
      const reasons: Record<number, string> = CLOSE_CODES;
      const messages: Record<string, string> = MESSAGES;
      // The relay truncates a reason that does not fit in a close frame.
      const isComplete = reason.endsWith(".");
      const name = reasons[code] ?? "forbidden";
      this.closed.value = new AppError({
        code: name,
        message: (isComplete && reason) || (messages[name] ?? reason),
      });
    });
  }

  /** Sends a request. Rejects with a Failure, also if the connection is closed or lost. */
  request<Method extends keyof Methods>(
    method: Method,
    ...[params]: Record<string, never> extends ParamsOf<Method> ? [ParamsOf<Method>?] : [ParamsOf<Method>]
  ): Promise<Methods[Method]["result"]> {
    return new Promise((resolve, reject) => {
      const id = ++this.lastId;
      if (!this.send({ type: "request", id, method, params: params ?? {} })) {
        return reject(this.closed.peek() ?? AppError.fromCode("unavailable"));
      }
      this.pending.set(id, ({ result, error }) =>
        error ? reject(new AppError(error)) : resolve(result as Methods[Method]["result"]),
      );
    });
  }

  /** Waits until the relay has stored all updates. Replaces the socket if no message arrives in time. */
  async flush(): Promise<Position> {
    const { provider } = this;
    const lastMessageTime = provider.wsLastMessageReceived;
    const timer = setTimeout(() => {
      if (provider.wsLastMessageReceived !== lastMessageTime || provider.ws?.bufferedAmount !== 0) return;
      if (!this.isDownloading) this.replaceSocket();
    }, this.responseTimeoutMs);
    try {
      const position = await this.request("flush");
      this.responseTimeoutMs = RESPONSE_TIMEOUT_MS;
      return position;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Listens for one type of control message. Returns the function that stops listening. */
  on<Type extends RelayMessage["type"]>(
    type: Type,
    listener: (message: MessageOf<Type>) => void,
  ): () => void {
    const handler = (event: Event) => listener((event as CustomEvent).detail);
    this.events.addEventListener(type, handler);
    return () => this.events.removeEventListener(type, handler);
  }

  /** Runs `action` now, after each reconnection and whenever the relay says that `topic` changed. */
  onChanged(topic: string, action: () => unknown): () => void {
    const refresh = async () => {
      try {
        await action();
      } catch (error) {
        // The next connection refreshes again.
        if (toErrorInfo(error).code !== "unavailable") throw error;
      }
    };
    const stopOnline = this.online.subscribe((online) => online && refresh());
    const stopChanges = this.on("changed", (change) => change.topic === topic && refresh());
    return () => {
      stopOnline();
      stopChanges();
    };
  }

  send(message: ClientMessage): boolean {
    const socket = this.provider.ws;
    if (socket?.readyState !== WebSocket.OPEN) return false;
    const frame = encoding.encode((encoder) => {
      encoding.writeVarUint(encoder, CONTROL);
      encoding.writeVarString(encoder, JSON.stringify(message));
    });
    socket.send(frame);
    return true;
  }

  destroy(): void {
    this.provider.destroy();
  }

  /** The relay has started the sync exchange, and the text has not arrived yet. */
  private get isDownloading(): boolean {
    return this.uploads.peek() > 0 && !this.online.peek();
  }

  /** A browser reports no progress within a message, so a download may take as long as the largest story. */
  private checkIdleTimeout(): void {
    const { provider } = this;
    const pendingBytes = this.isDownloading ? (this.state.peek()?.limits.document_bytes ?? 0) : 0;
    const timeout = IDLE_TIMEOUT_MS + pendingBytes / MIN_DOWNLOAD_BYTES_PER_MS;
    if (provider.wsconnected && Date.now() - provider.wsLastMessageReceived > timeout) this.replaceSocket();
  }

  private startHandshakeTimer(): void {
    const socket = this.provider.ws;
    setTimeout(
      () => socket?.readyState === WebSocket.CONNECTING && this.replaceSocket(),
      this.responseTimeoutMs,
    );
  }

  private replaceSocket(): void {
    // A slow connection is indistinguishable from a dead one, so each attempt gets a longer timeout.
    this.responseTimeoutMs = Math.min(this.responseTimeoutMs * 2, MAX_RESPONSE_TIMEOUT_MS);
    this.provider.disconnect();
    this.provider.connect();
  }

  private addFrameHandlers(): void {
    const handlers = this.provider.messageHandlers;
    const readSync = handlers[messageSync];
    handlers[messageSync] = (encoder, decoder, ...rest) => {
      const isSyncStep1 = decoding.peekVarUint(decoder) === messageYjsSyncStep1;
      readSync?.(encoder, decoder, ...rest);
      // The provider sends sync step 2 as soon as this handler returns.
      if (isSyncStep1) queueMicrotask(() => this.uploads.value++);
    };
    handlers[CONTROL] = (_, decoder) => {
      this.handleMessage(JSON.parse(decoding.readVarString(decoder)));
    };
  }

  private shareOwnPresenceOnly(): void {
    const { awareness, _awarenessUpdateHandler: sendPresence } = this.provider;
    awareness.off("update", sendPresence);
    this.provider._awarenessUpdateHandler = (change, origin) => {
      if (origin === "local") sendPresence(change, origin);
    };
    awareness.on("update", this.provider._awarenessUpdateHandler);
  }

  private handleMessage(message: RelayMessage): void {
    switch (message.type) {
      case "state":
        batch(() => {
          if (message.session?.id !== this.state.value?.session?.id) {
            this.usage.value = {};
            this.pendingUsage = [];
          }
          this.state.value = message;
          this.waiting.value = false;
        });
        break;
      case "waiting":
        this.waiting.value = true;
        break;
      case "save_status":
        this.saveStatus.value = message;
        break;
      case "dropped":
        this.dropped.value = message.problem;
        break;
      case "usage":
        if (this.pendingUsage.push(message) === 1) setTimeout(() => this.showUsage(), USAGE_DELAY_MS);
        return;
      case "reply":
        this.pending.get(message.id)?.(message);
        this.pending.delete(message.id);
    }
    this.emitMessage(message);
  }

  private showUsage(): void {
    batch(() => {
      for (const usage of this.pendingUsage.splice(0)) {
        this.usage.value = { ...this.usage.value, [usage.participant]: usage };
        this.emitMessage(usage);
      }
    });
  }

  private emitMessage(message: RelayMessage): void {
    this.events.dispatchEvent(new CustomEvent(message.type, { detail: message }));
  }

  private handleDisconnect(): void {
    batch(() => {
      this.online.value = false;
      this.uploads.value = 0;
      this.dropped.value = null;
    });
    for (const resolveReply of this.pending.values())
      resolveReply({ result: null, error: AppError.fromCode("unavailable") });
    this.pending.clear();
    // Presence updates need a newer clock: reset remote clocks, and advance the local one past its removal.
    const { awareness } = this.provider;
    for (const [client, meta] of awareness.meta)
      meta.clock = client === awareness.clientID ? meta.clock + 2 : 0;
  }
}
