// Pyodide ships its standard library as source, and spends most of a first start compiling it.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { loadPyodide } from "pyodide";
import { web } from "./python.js";

// Bytecode is larger, so it replaces only what Pyodide loads, and what the worker and the engine import.
const COMPILE = `
import py_compile, sys, zipfile
import bisect, dataclasses, difflib, encodings.cp437, heapq, json, pathlib, string, textwrap, weakref

[library] = [path for path in sys.path if path.endswith(".zip")]
loaded = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
with zipfile.ZipFile(library) as source, zipfile.ZipFile("/tmp/compiled.zip", "w") as target:
    for entry in source.infolist():
        content, path = source.read(entry), f"{library}/{entry.filename}"
        if path in loaded:
            py_compile.compile(
                source.extract(entry, "/tmp"), "/tmp/module.pyc", path, doraise=True,
                invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
            )
            content = pathlib.Path("/tmp/module.pyc").read_bytes()
            entry.filename += "c"
        target.writestr(entry, content)
`;

/** Returns the standard library's zip with bytecode that Pyodide compiled. It is cached between builds. */
export async function getCompiledStdlib(version) {
  const scriptHash = createHash("sha256").update(COMPILE).digest("hex").slice(0, 12);
  const cachePath = join(web, `node_modules/.cache/python_stdlib-${version}-${scriptHash}.zip`);
  if (!fs.existsSync(cachePath)) {
    const pyodide = await loadPyodide();
    pyodide.runPython(COMPILE);
    fs.mkdirSync(dirname(cachePath), { recursive: true });
    fs.writeFileSync(`${cachePath}.${process.pid}`, pyodide.FS.readFile("/tmp/compiled.zip"));
    fs.renameSync(`${cachePath}.${process.pid}`, cachePath);
  }
  return fs.readFileSync(cachePath);
}
