import type { ErrorInfo } from "@/generated/protocol";
import { AppError } from "@/relay/errors";
import type { Operation, StartMessage, WorkerReply } from "./messages";

const SIGINT = 2;
/** How long a cancelled call may keep running before its worker is terminated. */
const CANCEL_TIMEOUT_MS = 1500;
/** A signal can be lost: Pyodide reads and clears it in two steps, and Python ignores it in a finaliser. */
const SIGNAL_RETRY_MS = 500;

/** One Web Worker that runs Python. Once `isTerminated` is set, its owner starts another. */
export class PythonWorker {
  isTerminated = false;
  readonly ready: Promise<unknown>;
  private readonly worker = new Worker(new URL("./worker.ts", import.meta.url), {
    type: "module",
    name: "engine",
  });
  private readonly interrupt = crossOriginIsolated ? new Int32Array(new SharedArrayBuffer(4)) : null;
  private resolvePending = (_: WorkerReply) => {};

  constructor() {
    this.worker.onmessage = ({ data }) =>
      "fatal" in data ? this.terminate(data.fatal) : this.resolvePending(data);
    this.worker.onerror = (event) => {
      event.preventDefault();
      this.terminate(event.message || "its files could not be loaded");
    };
    this.ready = this.sendMessage({ interrupt: this.interrupt });
    this.ready.catch(() => {});
  }

  /** Runs one operation. The caller must await the result before it runs another. */
  async runOperation<Result>(operation: Operation, signal: AbortSignal): Promise<Result> {
    signal.throwIfAborted();
    let retryTimer: ReturnType<typeof setTimeout> | undefined;
    let killTimer: typeof retryTimer;
    const sendInterrupt = () => this.interrupt?.fill(SIGINT);
    const cancelOperation = () => {
      sendInterrupt();
      retryTimer = setTimeout(sendInterrupt, SIGNAL_RETRY_MS);
      killTimer = setTimeout(() => this.terminate("a call would not stop"), CANCEL_TIMEOUT_MS);
    };
    this.interrupt?.fill(0);
    signal.addEventListener("abort", cancelOperation);
    try {
      const { result, error }: { result: Result; error?: ErrorInfo } = JSON.parse(
        await this.sendMessage(operation),
      );
      if (error) throw new AppError(error);
      return result;
    } finally {
      clearTimeout(retryTimer);
      clearTimeout(killTimer);
      signal.removeEventListener("abort", cancelOperation);
      signal.throwIfAborted();
    }
  }

  terminate(reason: string): void {
    this.isTerminated = true;
    this.worker.terminate();
    this.resolvePending({ fatal: reason });
  }

  private sendMessage(message: StartMessage | Operation): Promise<string> {
    return new Promise((resolve, reject) => {
      this.resolvePending = (reply) => {
        if ("json" in reply) return resolve(reply.json);
        const cause = reply.fatal.trim().split("\n").at(-1);
        reject(new AppError({ code: "engine_failed", message: `The engine stopped (${cause}). Try again.` }));
      };
      if (this.isTerminated) this.resolvePending({ fatal: "its worker has ended" });
      else this.worker.postMessage(message);
    });
  }
}

let prestartedPython: PythonWorker | undefined;

/** Starts the worker while the story is still loading. */
export function prestartPythonWorker(): void {
  prestartedPython ??= new PythonWorker();
}

export function acquirePythonWorker(): PythonWorker {
  const python = prestartedPython ?? new PythonWorker();
  prestartedPython = undefined;
  return python;
}
