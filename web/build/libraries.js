// The engine's pure-Python libraries. The worker fetches each one when a story first needs it.
import { runPython } from "./python.js";

/** The distribution that provides each importable package. */
const DISTRIBUTIONS = { yaml: "PyYAML" };

// A ZipInfo has a fixed date, so the archive and its hashed name depend only on the source.
const PACK = `
import base64, importlib.metadata, io, json, sys, zipfile

files = sorted(importlib.metadata.files(sys.argv[1]))
with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
    for file in files:
        if file.suffix == ".py":
            archive.writestr(zipfile.ZipInfo(file.as_posix()), file.read_binary(), zipfile.ZIP_DEFLATED)
licence = next(file.read_text() for file in files if file.name.startswith("LICENSE"))
print(json.dumps([base64.b64encode(content.getvalue()).decode(), licence]))
`;

/** Packs the Python modules of each installed library, without its C extensions, as a zip archive. */
export function packLibraries() {
  return Object.entries(DISTRIBUTIONS).map(([name, distribution]) => {
    const [archive, licence] = JSON.parse(runPython(["-c", PACK, distribution]));
    return { name, archive: Buffer.from(archive, "base64"), notice: `\n## ${distribution}\n\n${licence}` };
  });
}
