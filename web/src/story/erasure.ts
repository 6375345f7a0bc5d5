/** Removes this browser's copies of a story that was erased from the relay. */
import { clearUnsavedMarks, deleteUnusedCopies, getUnsavedMarks, listCopies, saveCopyRecord } from "./copies";

/** Unless `discardUnsent` is set, a copy with unsent edits remains, so that its owner can recover them. */
export async function deleteCopies(document: string, discardUnsent: boolean): Promise<void> {
  const copies = listCopies().filter((copy) => copy.document === document);
  for (const copy of copies) {
    saveCopyRecord({ ...copy, retired: true });
    if (discardUnsent) clearUnsavedMarks(getUnsavedMarks(copy));
  }
  // Each tab that has a copy open holds its lock until that tab is notified of the erasure.
  await Promise.all(copies.map(({ id }) => navigator.locks?.request(id, () => {})));
  deleteUnusedCopies();
}
