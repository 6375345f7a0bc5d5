/** Renames a symbol across the served directory. The owner does this, so no agent permission applies. */

import { isOwner, loadLocalAgents, localAgents } from "@/relay/localAgents";
import { callApi } from "@/studio";

/** `text` replaces `old`, which starts at that line and column. */
export interface FileEdit {
  path: string;
  line: number;
  column: number;
  old: string;
  text: string;
}

/** A story without either name is still needed if it imports or references other files. */
const IMPORT_KEYWORDS = ["import", "ref "];

/** Fetches the stories that a rename must read, packed for the engine. Null if other files are not editable. */
export async function fetchStoriesContaining(
  names: string[],
): Promise<{ files: string[]; folder: string } | null> {
  if (!isOwner()) return null;
  if (!localAgents.peek()) await loadLocalAgents();
  if (localAgents.peek()?.available === false) return null;
  return callApi("POST", "/api/folder/stories", { containing: [...names, ...IMPORT_KEYWORDS] });
}

/** Makes all of the edits or none, as one change that can be undone. */
export function renameInFiles(edits: FileEdit[], reason: string): Promise<void> {
  return callApi("POST", "/api/folder/rename", { edits, reason });
}
