import { execFileSync } from "node:child_process";
import { resolve } from "node:path";

export const web = resolve(import.meta.dirname, "..");
export const repository = resolve(web, "..");

const configuredPython = process.env.PYTHON || "../.venv/bin/python";
const interpreter = configuredPython.includes("/") ? resolve(web, configuredPython) : configuredPython;

export function runPython(args, cwd = repository) {
  return execFileSync(interpreter, args, { cwd, stdio: "pipe", encoding: "utf8" });
}
