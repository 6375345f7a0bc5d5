import { type ChangeSpec, EditorState, type Extension, type Text, Transaction } from "@codemirror/state";
import { ySyncAnnotation } from "y-codemirror.next";
import { showToast } from "@/ui/toast";

const INVALID_CHARACTERS = /[\p{Surrogate}\0]/gu;

/** Rejects or repairs local edits that the relay would reject. CodeMirror already normalises line ends to LF. */
export function createEditFilter(getMaxBytes: () => number): Extension {
  return EditorState.transactionFilter.of((transaction) => {
    if (!transaction.docChanged || transaction.annotation(ySyncAnnotation)) return transaction;
    if (transaction.startState.readOnly) return [];
    const { newDoc, startState } = transaction;
    if (newDoc.length > startState.doc.length && exceedsByteLimit(newDoc, getMaxBytes())) {
      showToast(
        `That would make the story larger than the limit of ${getMaxBytes().toLocaleString()} bytes.`,
        "error",
      );
      return [];
    }
    const repairs = repairChanges(transaction);
    if (!repairs) return transaction;
    const { selection, effects, scrollIntoView } = transaction;
    const userEvent = transaction.annotation(Transaction.userEvent);
    return { changes: repairs, selection, effects, scrollIntoView, userEvent };
  });
}

function exceedsByteLimit(doc: Text, maxBytes: number): boolean {
  return doc.length * 3 > maxBytes && new TextEncoder().encode(doc.toString()).length > maxBytes;
}

/**
 * Widens the changes to whole code points and replaces lone surrogates and NUL with U+FFFD. Returns null if no
 * change needs repair.
 */
function repairChanges({ changes, startState: { doc } }: Transaction): ChangeSpec[] | null {
  const splitsSurrogatePair = (offset: number) =>
    /^[\udc00-\udfff]/.test(doc.sliceString(offset, offset + 1));
  const repairs: ChangeSpec[] = [];
  let isRepaired = false;
  changes.iterChanges((start, end, _from, _to, inserted) => {
    const from = splitsSurrogatePair(start) ? start - 1 : start;
    const to = splitsSurrogatePair(end) ? end + 1 : end;
    const typed = inserted.toString();
    const insert = (doc.sliceString(from, start) + typed + doc.sliceString(end, to)).replace(
      INVALID_CHARACTERS,
      "\ufffd",
    );
    isRepaired ||= insert !== typed;
    repairs.push({ from, to, insert });
  });
  return isRepaired ? repairs : null;
}
