/** Quick fixes, rename and format. Each is one undo step: in the editor, or in the file change log. */
import type { Action } from "@codemirror/lint";
import { diff } from "@codemirror/merge";
import type { Diagnostic, Edit, RenameResult, TextResult } from "@/generated/engine";
import { isStoryPath } from "@/panels/sources";
import { createNotPossibleError } from "@/relay/errors";
import {
  promptForText,
  type Revision,
  runWithErrorToast,
  type Story,
  showToast,
  toOffsets,
  toPosition,
} from "@/studio";
import { formatCount } from "@/ui/format";
import { type FileEdit, fetchStoriesContaining, renameInFiles } from "./directoryRename";
import { callAtOffset, lookUpSymbol, retryUntilValid } from "./engineCalls";

const DIFF_TIMEOUT_MS = 1000;

type CrossFileRename = Pick<RenameResult, "name" | "new_name"> & { edits: FileEdit[] };

/** Applies all of `edits`, or none if the text that any of them replaces has changed since `revision`. */
function applyEdits(story: Story, revision: Revision, edits: Edit[]): void {
  if (!story.canWrite.peek()) throw createNotPossibleError("You can no longer edit this story.");
  const changes = edits.map((edit) => {
    const originalRange = toOffsets(revision.doc, edit);
    const currentRange = revision.locate(edit);
    if (
      story.doc.sliceString(currentRange.from, currentRange.to) !==
      revision.doc.sliceString(originalRange.from, originalRange.to)
    ) {
      throw createNotPossibleError("That text has changed meanwhile. Try again.");
    }
    return { ...currentRange, insert: edit.text };
  });
  story.applyEdit(changes);
}

export function getQuickFixes(story: Story, { fixes = [] }: Diagnostic, revision: Revision): Action[] {
  if (!story.canWrite.peek()) return [];
  let isApplied = false;
  return fixes.map(({ title, edits }) => ({
    name: title,
    apply() {
      // The button stays until the story has been checked again.
      if (!isApplied) void runWithErrorToast(() => applyEdits(story, revision, edits));
      isApplied = true;
    },
  }));
}

/** Applies the fix on the cursor's line that is nearest to the cursor. */
export async function applyNearestFix(story: Story): Promise<void> {
  const { result, revision } = await story.engine.call("validate");
  const { head } = story.selection.peek();
  const line = story.doc.lineAt(head).number;
  const getDistance = (diagnostic: Diagnostic) => Math.abs(revision.locate(diagnostic).from - head);
  const fixable = result.diagnostics.filter(
    (diagnostic) =>
      diagnostic.fixes?.length && story.doc.lineAt(revision.locate(diagnostic).from).number === line,
  );
  const fix = fixable.sort((one, other) => getDistance(one) - getDistance(other))[0]?.fixes?.[0];
  if (!fix) throw createNotPossibleError("There is no quick fix on this line.");
  applyEdits(story, revision, fix.edits);
}

function toEdit({ line, column, old, text }: FileEdit): Edit {
  return { line, column, end_line: line, end_column: column + [...old].length, text };
}

function createUneditableFilesError(story: Story, name: string, files: string[]): Error {
  const advice = story.isHost
    ? "Change the name in each file with Find and replace."
    : "Ask the host to rename it.";
  return createNotPossibleError(
    `Nothing was renamed: ${name} is also in ${files.join(", ")}, which you cannot change from here. ${advice}`,
  );
}

/** Renames the symbol at the cursor in every file that shares it, or in none. */
export async function promptForSymbolRename(story: Story): Promise<void> {
  const { result: meaning, revision: initialRevision } = await lookUpSymbol(story);
  const renameSymbol = async (new_name: string) => {
    const stories = story.isHost ? await fetchStoriesContaining([meaning.name, new_name.normalize()]) : null;
    const args = { symbol: meaning.name, new_name, folder: stories?.folder };
    const { result, revision } = await callAtOffset(
      story,
      "rename_everywhere",
      initialRevision.locate(meaning).from,
      args,
    );
    const { name, new_name: newName, edits } = result as CrossFileRename;
    const otherPaths = [...new Set(edits.map(({ path }) => path))].filter(
      (path) => !isStoryPath(story, path),
    );
    const uneditablePaths = otherPaths.filter((path) => !stories?.files.includes(path));
    if (uneditablePaths.length) throw createUneditableFilesError(story, name, uneditablePaths);
    const summary = `Renamed ${name} to ${newName}`;
    const editCountLabel = formatCount(edits.length, "place");
    if (!otherPaths.length) {
      applyEdits(story, revision, edits.map(toEdit));
      return showToast(`${summary} in ${editCountLabel}.`);
    }
    const currentEdits = edits.map((edit) =>
      isStoryPath(story, edit.path)
        ? { ...edit, ...toPosition(story.doc, revision.locate(toEdit(edit)).from) }
        : edit,
    );
    // The relay must have the text that the edits' positions refer to.
    await story.room.flush();
    await renameInFiles(currentEdits, summary);
    showToast(
      `${summary} in ${editCountLabel}, here and in ${otherPaths.join(", ")}. Undo is in the Review panel, under Files.`,
    );
  };
  const { name } = meaning;
  await promptForText({
    title: `Rename ${name}`,
    label: "New name",
    confirmLabel: "Rename",
    value: name,
    submit: renameSymbol,
  });
}

/** Applies only the differences, which preserves cursors and the authorship of unchanged text. */
export async function formatStory(story: Story): Promise<void> {
  const { result } = await retryUntilValid(
    () => story.engine.call<string, TextResult>("format"),
    ({ revision }) => revision.isLatest,
  );
  const changes = diff(story.doc.toString(), result.text, { timeout: DIFF_TIMEOUT_MS });
  if (!changes.length) return showToast("The story is already formatted.");
  story.applyEdit(
    changes.map(({ fromA, toA, fromB, toB }) => ({
      from: fromA,
      to: toA,
      insert: result.text.slice(fromB, toB),
    })),
  );
}
