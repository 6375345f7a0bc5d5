import { computed, type ReadonlySignal, signal } from "@preact/signals";
import type { Revision } from "@/editor/positions";
import type { EngineMethods, LoadResult, NeedsResult } from "@/generated/engine";
import type { Entry, ErrorInfo, Json, State } from "@/generated/protocol";
import { AppError, toErrorInfo } from "@/relay/errors";
import type { Room } from "@/relay/room";
import { CorpusLoader, Imports } from "./inputs";
import { acquirePythonWorker, type PythonWorker } from "./python";
import { DEFAULT_LANE, type Lane, Scheduler } from "./scheduler";

/** Imports of imports are found a level at a time. */
const MAX_IMPORT_DEPTH = 100;

export type ResultOf<Method> = Method extends keyof EngineMethods ? EngineMethods[Method]["result"] : Json;

export interface EngineAnswer<Result> {
  result: Result;
  /** The text that was analysed. `revision.locate(span)` finds a span in the editor as it is now. */
  revision: Revision;
}

export interface CallOptions {
  signal?: AbortSignal;
  lane?: Lane;
  page?: number | null;
}

/** The inputs that one worker instance has received. */
interface WorkerState {
  python: PythonWorker;
  corpus?: string;
  revision?: Revision;
  path?: string;
  files?: Record<string, string | null>;
  needs?: string[];
}

/** This tab's engine. Each call uses the text, imports and corpus that are current when it starts to run. */
export class Engine {
  readonly status = signal<"starting" | "ready" | ErrorInfo>("starting");
  /** The result of loading the corpus. */
  readonly corpusLoad = signal<LoadResult | null>(null);
  readonly corpus: CorpusLoader["corpus"];
  readonly imports: Imports;
  /** Changes whenever the text, its path, its imports or the corpus change. */
  readonly inputs: ReadonlySignal<unknown>;

  private readonly corpusLoader: CorpusLoader;
  private readonly scheduler = new Scheduler();
  private readonly closeController = new AbortController();
  private readonly stopListening: () => void;
  private workerState: WorkerState = { python: acquirePythonWorker() };

  constructor(
    entry: Entry,
    private readonly room: Room,
    private readonly revision: ReadonlySignal<Revision>,
  ) {
    this.corpusLoader = new CorpusLoader(entry);
    this.corpus = this.corpusLoader.corpus;
    this.imports = new Imports(room);
    this.stopListening = room.onChanged("files", () => this.invalidateInputs());
    const corpusAndPath = computed(() => `${room.state.value?.corpus} ${room.state.value?.path}`);
    this.inputs = computed(() => [revision.value, corpusAndPath.value, this.imports.version.value]);
  }

  /** Rejects with an AppError, or with the abort reason of `signal`. */
  call<Method extends string, Result = ResultOf<Method>>(
    method: Method,
    args: Json = {},
    { signal, lane = DEFAULT_LANE, page }: CallOptions = {},
  ): Promise<EngineAnswer<Result>> {
    const runCall = async () => {
      const workerState = await this.prepareWorker();
      const deadline = new AbortController();
      const seconds = this.state.limits.call_seconds;
      const timer = setTimeout(() => deadline.abort(AppError.fromCode("call_timeout")), seconds * 1000);
      const combinedSignal = AbortSignal.any(signal ? [signal, deadline.signal] : [deadline.signal]);
      try {
        const revision = await this.syncInputs(workerState, combinedSignal);
        return {
          result: await workerState.python.runOperation<Result>(
            { op: "call", method, args, page },
            combinedSignal,
          ),
          revision,
        };
      } finally {
        clearTimeout(timer);
      }
    };
    return this.scheduler.scheduleJob(lane, runCall, signal);
  }

  /** Invalidates the imports, which refetches them and reruns every watched analysis. */
  invalidateInputs(): void {
    this.imports.version.value = this.imports.version.peek() + 1;
  }

  destroy(): void {
    this.closeController.abort(AppError.fromCode("unavailable"));
    this.stopListening();
    this.workerState.python.terminate("the story was closed");
  }

  /** The room's state. Throws `unavailable` until the first state message has arrived. */
  private get state(): State {
    const state = this.room.state.peek();
    if (!state) throw AppError.fromCode("unavailable");
    return state;
  }

  /** Returns a running worker that has loaded the current corpus. */
  private async prepareWorker(): Promise<WorkerState> {
    this.closeController.signal.throwIfAborted();
    if (this.workerState.python.isTerminated) {
      this.status.value = "starting";
      this.workerState = { python: acquirePythonWorker() };
    }
    const { workerState } = this;
    try {
      const { digest, files, manifest } = await this.corpusLoader.getCorpus(this.state.corpus);
      await workerState.python.ready;
      if (workerState.corpus !== digest) {
        const operation = { op: "corpus", digest, files, manifest } as const;
        this.corpusLoad.value = await workerState.python.runOperation<LoadResult>(
          operation,
          this.closeController.signal,
        );
        workerState.corpus = digest;
        workerState.needs = undefined;
      }
    } catch (error) {
      this.status.value = toErrorInfo(error);
      throw error;
    }
    this.status.value = "ready";
    return workerState;
  }

  private async syncInputs(workerState: WorkerState, signal: AbortSignal): Promise<Revision> {
    const { python } = workerState;
    const revision = this.revision.peek();
    const { path } = this.state;
    if (workerState.revision !== revision || workerState.path !== path) {
      // Cleared first: if the operation is interrupted, the worker's state is unknown.
      workerState.revision = workerState.needs = undefined;
      await python.runOperation({ op: "story", path, text: revision.doc.toString() }, signal);
      Object.assign(workerState, { revision, path });
    }
    for (let depth = 0; depth < MAX_IMPORT_DEPTH; depth++) {
      const files = this.imports.files.peek();
      if (workerState.files !== files) {
        const removedFiles = Object.keys(workerState.files ?? {}).map((name) => [name, null]);
        workerState.needs = undefined;
        await python.runOperation(
          { op: "files", files: { ...Object.fromEntries(removedFiles), ...files } },
          signal,
        );
        workerState.files = files;
      }
      workerState.needs ??= (
        await python.runOperation<NeedsResult>({ op: "call", method: "needs" }, signal)
      ).paths;
      if (!(await this.imports.fetchFiles(workerState.needs))) break;
    }
    return revision;
  }
}
