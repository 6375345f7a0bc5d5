import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";

const FEATURES_DIRECTORY = new URL("../src/features/", import.meta.url);

test("ALL_FEATURES lists every feature directory exactly once", () => {
  const source = readFileSync(new URL("index.ts", FEATURES_DIRECTORY), "utf8");
  const listedNames = source.match(/ALL_FEATURES.*= \[([^\]]*)\]/)[1].match(/\w+/g);
  const directoryNames = readdirSync(FEATURES_DIRECTORY).filter((name) => name !== "index.ts");
  assert.deepEqual(listedNames.toSorted(), directoryNames.toSorted());
});
