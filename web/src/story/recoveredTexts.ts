/** Local text with edits that never reached the file and can no longer be merged, held for the user to recover. */
import { signal } from "@preact/signals";
import { identity } from "@/relay/http";
import {
  type CopyRecord,
  clearUnsavedMarks,
  deleteUnusedCopies,
  getUnsavedMarks,
  listCopies,
  saveCopyRecord,
  type UnsavedMarks,
} from "./copies";
import { Replica } from "./replica";

export interface RecoveredText {
  copy: CopyRecord;
  text: string;
  /** The text before the unsaved edits. */
  base: string;
  /** The marks that `text` covers. Another tab may have further marked edits in the same copy. */
  marks: UnsavedMarks;
}

export const recoveredTexts = signal<RecoveredText[]>([]);

/** Closes `replica`, and adds its text to `recoveredTexts` if it has unsaved edits. */
export function closeAndRecover(replica: Replica): void {
  const { copy, base, marks } = replica;
  if (replica.hasUnsavedEdits) {
    recoveredTexts.value = [
      ...getRecoveredTextsExcept(copy),
      { copy, base, marks, text: replica.text.toString() },
    ];
  }
  replica.close();
}

/** Adds to `recoveredTexts` the unsaved text of each stored copy that matches `predicate`. */
export async function loadRecoveredTexts(predicate: (copy: CopyRecord) => boolean): Promise<void> {
  const heldLockNames = (await navigator.locks?.query())?.held?.map(({ name }) => name) ?? [];
  for (const copy of listCopies()) {
    if (!copy.retired && heldLockNames.includes(copy.id)) continue;
    const isListed = recoveredTexts.value.some((recovered) => recovered.copy.id === copy.id);
    const isOwnAccount = copy.account === (identity.value?.account ?? null);
    if (!isListed && isOwnAccount && predicate(copy) && getUnsavedMarks(copy).size)
      closeAndRecover(await Replica.open(copy));
  }
  deleteUnusedCopies();
}

/** Removes `copy` from `recoveredTexts` without discarding it, when it is synchronised again. */
export function unlistRecoveredText(copy: CopyRecord): void {
  recoveredTexts.value = getRecoveredTextsExcept(copy);
}

export function discardRecoveredText({ copy, marks }: RecoveredText): void {
  saveCopyRecord({ ...copy, retired: true });
  clearUnsavedMarks(marks);
  recoveredTexts.value = getRecoveredTextsExcept(copy);
  deleteUnusedCopies();
}

function getRecoveredTextsExcept(copy: CopyRecord): RecoveredText[] {
  return recoveredTexts.peek().filter((recovered) => recovered.copy.id !== copy.id);
}
