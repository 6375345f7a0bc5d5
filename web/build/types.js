import { runPython } from "./python.js";

runPython(["scripts/generate_types.py"]);
