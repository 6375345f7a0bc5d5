/** The Web Worker: Python under Pyodide, answering one request at a time. */
import type { loadPyodide, PyodideAPI, PyodideConfig } from "pyodide";
import type { PyBuffer } from "pyodide/ffi";
import type { Operation, StartMessage, WorkerReply } from "./messages";
import { deleteSnapshot, findSnapshot, type Snapshot, storeSnapshot } from "./snapshot";

declare const PYODIDE_DIRECTORY: string;
declare const PYTHON_LIBRARY: string;
declare const ENGINE_WHEEL: string;
/** The URL of each library's zip archive, by import name. */
declare const ENGINE_LIBRARIES: Record<string, string>;

const BUILD = PYODIDE_DIRECTORY + PYTHON_LIBRARY + ENGINE_WHEEL;
// The corpus comes from the relay, so the wheel's .trl files are not extracted.
const UNPACK = `
import zipfile
with zipfile.ZipFile("/tmp/engine.whl") as wheel:
    wheel.extractall(members=[name for name in wheel.namelist() if not name.endswith(".trl")])
`;
// Pyodide converts a string a character at a time, and bytes all at once.
const BRIDGE = `
from trl_engine.api.bridge import handle_request
lambda request: handle_request(request).encode()
`;
/** Calls that import the commonly used modules, so that the snapshot includes them. */
const WARM_UP_CALLS: Operation[] = ["needs", "validate", "suggest"].map((method) => ({ op: "call", method }));

const sendReply = (message: WorkerReply) => postMessage(message);

/** Pyodide allocates its default heap size, so the heap is grown to fit the snapshot of a large corpus. */
function buildRestoreConfig(memory: Blob): PyodideConfig {
  const runtime = import(/* @vite-ignore */ `${PYODIDE_DIRECTORY}pyodide.asm.mjs`);
  return {
    _loadSnapshot: memory.arrayBuffer(),
    createPyodideModule: async (settings) => {
      const module = await (await runtime).default(settings);
      if (module.HEAP8.length < memory.size) module.growMemory(memory.size);
      return module;
    },
  };
}

class Interpreter {
  private readonly bridge: (request: string) => string;
  private readonly installedLibraries = new Set<string>();
  private isBeforeFirstOperation = true;

  private constructor(
    readonly pyodide: PyodideAPI,
    private readonly snapshot?: Snapshot,
  ) {
    pyodide.runPython(UNPACK);
    const handleRequest = pyodide.runPython(BRIDGE);
    this.bridge = (request) => {
      const bytes: PyBuffer = handleRequest(request);
      try {
        return new TextDecoder().decode(bytes.toJs());
      } finally {
        bytes.destroy();
      }
    };
  }

  static async start(): Promise<Interpreter> {
    const wheel = fetch(ENGINE_WHEEL).then((response) => response.arrayBuffer());
    const loader: Promise<{ loadPyodide: typeof loadPyodide }> = import(
      /* @vite-ignore */ `${PYODIDE_DIRECTORY}pyodide.mjs`
    );
    const loadInterpreter = async (options: PyodideConfig, snapshot?: Snapshot) => {
      const pyodide = await (await loader).loadPyodide({
        indexURL: PYODIDE_DIRECTORY,
        stdLibURL: PYTHON_LIBRARY,
        ...options,
      });
      pyodide.FS.writeFile("/tmp/engine.whl", new Uint8Array(await wheel));
      return new Interpreter(pyodide, snapshot);
    };
    const snapshot = await findSnapshot(BUILD);
    try {
      if (snapshot) return await loadInterpreter(buildRestoreConfig(snapshot.memory), snapshot);
    } catch {
      await deleteSnapshot();
    }
    return loadInterpreter({ _makeSnapshot: true });
  }

  /** Returns the library that the bridge's reply reports as missing, unless it is already installed. */
  findMissingLibrary(json: string): string | undefined {
    const name = /^\{"missing_library":"(\w+)"/.exec(json)?.[1];
    return name && name in ENGINE_LIBRARIES && !this.installedLibraries.has(name) ? name : undefined;
  }

  /** Returns false if the download fails. The next call that needs the library tries again. */
  async installLibrary(name: string): Promise<boolean> {
    const archive = await fetch(ENGINE_LIBRARIES[name] as string)
      .then((response) => (response.ok ? response.arrayBuffer() : undefined))
      .catch(() => undefined);
    if (!archive) return false;
    this.pyodide.FS.writeFile(`/tmp/${name}.zip`, new Uint8Array(archive));
    this.pyodide.runPython(`import sys; sys.path.append("/tmp/${name}.zip")`);
    this.installedLibraries.add(name);
    return true;
  }

  handleOperation(operation: Operation): string {
    const isFirstOperation = this.isBeforeFirstOperation;
    this.isBeforeFirstOperation = false;
    if (!isFirstOperation || operation.op !== "corpus") return this.bridge(JSON.stringify(operation));
    if (this.snapshot?.corpus === operation.digest) return this.snapshot.reply;
    const reply = this.handleOperation(operation);
    if (this.snapshot) {
      void deleteSnapshot();
    } else {
      // Python has not received a story yet, so the snapshot contains none.
      for (const call of WARM_UP_CALLS) this.handleOperation(call);
      const captureMemory = () => new Blob([this.pyodide.makeMemorySnapshot() as Uint8Array<ArrayBuffer>]);
      void storeSnapshot(() => ({ build: BUILD, corpus: operation.digest, reply, memory: captureMemory() }));
    }
    return reply;
  }
}

async function serveOperations({ interrupt }: StartMessage): Promise<void> {
  const interpreter = await Interpreter.start();
  const { pyodide } = interpreter;
  self.onmessage = async ({ data }: MessageEvent<Operation>) => {
    try {
      let json = interpreter.handleOperation(data);
      for (
        let name = interpreter.findMissingLibrary(json);
        name;
        name = interpreter.findMissingLibrary(json)
      ) {
        if (!(await interpreter.installLibrary(name))) break;
        json = interpreter.handleOperation(data);
      }
      sendReply({ json });
      // Interrupts are enabled only now, so that none arrives while the first operation takes the snapshot.
      if (interrupt && data.op === "corpus") pyodide.setInterruptBuffer(interrupt);
    } catch (error) {
      const interrupted = error instanceof pyodide.ffi.PythonError && error.type === "KeyboardInterrupt";
      sendReply(interrupted ? { json: "{}" } : { fatal: String(error) });
    }
  };
  sendReply({ json: "{}" });
}

self.onmessage = ({ data }: MessageEvent<StartMessage>) =>
  serveOperations(data).catch((error) => sendReply({ fatal: String(error) }));
