// Builds Studio and the wheel of troperoom-mcp into the relay's static directory, which a relay may be serving.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "vite";
import { packLibraries } from "./libraries.js";
import { repository, runPython, web } from "./python.js";
import { getCompiledStdlib } from "./stdlib.js";
import "./types.js";

const STATIC = join(repository, "relay/troperoom_relay/static");
const PYODIDE = join(web, "node_modules/pyodide");
const PYODIDE_FILES = ["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json"];
const COMPRESSIBLE = /\.(css|js|json|mjs|wasm)$/;
// A tab that is still loading an earlier build asks for that build's files.
const KEEP_REPLACED_MS = 5 * 60_000;

const files = new Map();

function addHashedAsset(name, extension, content) {
  const path = `assets/${name}-${createHash("sha256").update(content).digest("hex").slice(0, 12)}.${extension}`;
  files.set(path, content);
  return `/${path}`;
}

/** Builds the wheel of the project in `source`. `postProcess` may replace it in its output directory. */
function buildWheel(source, postProcess) {
  const outputDirectory = fs.mkdtempSync(join(tmpdir(), "troperoom-wheel-"));
  try {
    runPython(["-m", "hatchling", "build", "-t", "wheel", "-d", outputDirectory], join(repository, source));
    postProcess?.(outputDirectory);
    const [name] = fs.readdirSync(outputDirectory);
    return { name, content: fs.readFileSync(join(outputDirectory, name)) };
  } finally {
    fs.rmSync(outputDirectory, { recursive: true });
  }
}

/** Bytecode runs only under the Python version that wrote it. */
function compileWheel(directory) {
  execFileSync(process.env.PYODIDE_BUILD, [
    "py-compile",
    "--silent",
    join(directory, fs.readdirSync(directory)[0]),
  ]);
  const { python } = JSON.parse(fs.readFileSync(join(PYODIDE, "pyodide-lock.json"), "utf8")).info;
  const [major, minor] = python.split(".");
  if (!fs.readdirSync(directory)[0].includes(`-cp${major}${minor}-`)) {
    throw new Error(`Install pyodide-build under Python ${major}.${minor}, which Pyodide runs.`);
  }
}

function writeStaticFile(path, content) {
  const target = join(STATIC, path);
  const temporaryPath = `${target}.${process.pid}.tmp`;
  fs.mkdirSync(dirname(target), { recursive: true });
  fs.writeFileSync(temporaryPath, content);
  fs.renameSync(temporaryPath, target);
}

function removeStaleFiles() {
  for (const path of fs.readdirSync(STATIC, { recursive: true })) {
    const stats = fs.statSync(join(STATIC, path), { throwIfNoEntry: false });
    if (stats?.isFile() && Date.now() - stats.mtimeMs > KEEP_REPLACED_MS) {
      fs.rmSync(join(STATIC, path), { force: true });
    }
  }
}

const { version } = JSON.parse(fs.readFileSync(join(PYODIDE, "package.json"), "utf8"));
const pyodideDirectory = `assets/pyodide-${version}/`;
for (const name of PYODIDE_FILES) files.set(pyodideDirectory + name, fs.readFileSync(join(PYODIDE, name)));

const engineWheel = buildWheel("engine_wasm", process.env.PYODIDE_BUILD ? compileWheel : undefined);
const clientWheel = buildWheel("mcp_client");
files.set(`client/${clientWheel.name}`, clientWheel.content);
const libraries = packLibraries();
const libraryUrls = libraries.map(({ name, archive }) => [name, addHashedAsset(name, "zip", archive)]);

const { output } = await build({
  root: web,
  configFile: false,
  logLevel: "warn",
  resolve: { alias: { "@": join(web, "src") } },
  define: {
    PYODIDE_DIRECTORY: JSON.stringify(`/${pyodideDirectory}`),
    PYTHON_LIBRARY: JSON.stringify(addHashedAsset("python_stdlib", "zip", await getCompiledStdlib(version))),
    ENGINE_WHEEL: JSON.stringify(addHashedAsset("trl_engine", "whl", engineWheel.content)),
    ENGINE_LIBRARIES: JSON.stringify(Object.fromEntries(libraryUrls)),
  },
  worker: { format: "es" },
  build: {
    write: false,
    // The Content-Security-Policy allows no data: addresses.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    chunkSizeWarningLimit: 1500,
    license: { fileName: "licences" },
  },
});
for (const file of output) files.set(file.fileName, file.code ?? file.source);

const notices =
  fs.readFileSync(join(web, "build/notices.md"), "utf8") + libraries.map(({ notice }) => notice).join("");
const licences = addHashedAsset("licences", "txt", `${files.get("licences")}\n${notices}`);
const page = files
  .get("index.html")
  .replace("</head>", `  <link rel="license" href="${licences}" />\n  </head>`);
files.delete("licences");
files.delete("index.html");

for (const [path, content] of files) {
  if (COMPRESSIBLE.test(path)) writeStaticFile(`${path}.gz`, gzipSync(content));
  writeStaticFile(path, content);
}
writeStaticFile("index.html", page);
removeStaleFiles();
console.log(`Built Studio: ${files.size + 1} files`);
