import { useState } from "preact/hooks";
import { toErrorInfo } from "@/relay/errors";
import { callApi } from "@/relay/http";
import { deleteCopies } from "@/story/erasure";
import { discardRecoveredText, recoveredTexts } from "@/story/recoveredTexts";
import type { Story } from "@/story/story";
import { Button } from "@/ui/Button";
import { FormError } from "@/ui/components";
import { Dialog, showDialog } from "@/ui/Dialog";
import { downloadText } from "@/ui/transfer";

interface ErasureTarget {
  document: string;
  name: string;
  hasFile: boolean;
  /** Set if the story is open in this tab. */
  story?: Story;
}

/** The second click of a double-click must not confirm a dialog that the first one opened or changed. */
function ignoreRepeatedClick(event: MouseEvent): void {
  if (event.detail > 1) event.stopPropagation();
}

function EraseDialog({
  document,
  name,
  hasFile,
  story,
  close,
}: ErasureTarget & { close: (isErased?: boolean) => void }) {
  const [unsavedMessage, setUnsavedMessage] = useState(
    hasFile ? "" : "This story has no file, so the relay's text may be the only copy.",
  );
  const [discardUnsaved, setDiscardUnsaved] = useState(false);
  const [error, setError] = useState("");

  const eraseStory = async () => {
    setError("");
    if (story && !discardUnsaved && story.sync.hasUnsentEdits.value) {
      const isStored = await story.room.flush().catch(() => null);
      if (!isStored) return setUnsavedMessage("This tab holds typing that the relay has not stored.");
    }
    try {
      await callApi("DELETE", `/api/documents/${document}?discard_unsaved=${discardUnsaved}`);
    } catch (cause) {
      const { code, message } = toErrorInfo(cause);
      return code === "unsaved_edits" ? setUnsavedMessage(message) : setError(message);
    }
    if (discardUnsaved)
      for (const unsavedText of recoveredTexts.value)
        if (unsavedText.copy.document === document) discardRecoveredText(unsavedText);
    void deleteCopies(document, discardUnsaved);
    close(true);
  };

  const actions = (
    <span class="row" onClickCapture={ignoreRepeatedClick}>
      {story && unsavedMessage && (
        <Button onClick={() => downloadText(name, story.doc.toString())}>Download</Button>
      )}
      <Button onClick={() => close()}>Cancel</Button>
      <Button kind="danger" disabled={Boolean(unsavedMessage) && !discardUnsaved} onClick={eraseStory}>
        Erase
      </Button>
    </span>
  );
  return (
    <Dialog title={`Erase ${name} from the relay?`} close={close} actions={actions}>
      <div class="stack">
        <p>
          The relay permanently deletes its copy of the text, and the story's history, comments and proposals.
          Everyone is disconnected, and its links and agents lose access.
        </p>
        {unsavedMessage ? (
          <>
            <FormError text={unsavedMessage} />
            <label class="row" onClickCapture={(event) => event.detail > 1 && event.preventDefault()}>
              <input
                type="checkbox"
                checked={discardUnsaved}
                onChange={(event) => setDiscardUnsaved(event.currentTarget.checked)}
              />
              Erase the unsaved text too
            </label>
          </>
        ) : (
          <p>The file is saved first, and stays. Opened again, it is a new, private story.</p>
        )}
        <FormError text={error} />
      </div>
    </Dialog>
  );
}

/** Erases the story after the host confirms. Resolves with whether it was erased. */
export async function confirmErasure(target: ErasureTarget): Promise<boolean> {
  return (await showDialog<boolean>(({ close }) => <EraseDialog {...target} close={close} />)) === true;
}

export function confirmStoryErasure(story: Story): Promise<boolean> {
  const hasFile = story.room.saveStatus.value?.problem?.code !== "file_missing";
  return confirmErasure({ document: story.entry.document, name: story.state.value.name, hasFile, story });
}
