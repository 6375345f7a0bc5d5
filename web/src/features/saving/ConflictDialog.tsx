import { useEffect, useState } from "preact/hooks";
import { fetchFileBytes, promptForEncoding } from "@/app/EncodingDialog";
import type { Save } from "@/generated/protocol";
import {
  AppError,
  Button,
  Dialog,
  EmptyState,
  FormError,
  type Story,
  toErrorInfo,
  useAsyncValue,
} from "@/studio";

const REFRESH_DELAY_MS = 200;

export async function saveStory(story: Story, params: Save = {}): Promise<void> {
  const { problem } = await story.room.request("save", params);
  if (problem) throw new AppError(problem);
}

export function ConflictDialog({ story, close }: { story: Story; close: () => void }) {
  const { value, problem, reload } = useAsyncValue(() => story.room.request("show_conflict"));
  const [error, setError] = useState("");
  const status = story.room.saveStatus.value;
  const isResolved = status?.problem?.code !== "conflict";
  useEffect(() => {
    if (isResolved) return close();
    const timer = setTimeout(reload, REFRESH_DELAY_MS);
    return () => clearTimeout(timer);
  }, [story.revision.value, status]);

  const createChoiceHandler = (choice: Save["choice"]) => async () => {
    try {
      await saveStory(story, { choice, shown: value?.conflicts });
    } catch (cause) {
      setError(toErrorInfo(cause).message);
      reload();
    }
  };
  const { file, name } = story.state.value;
  const chooseEncoding = async () =>
    file && promptForEncoding(name, await fetchFileBytes(file), (encoding) => saveStory(story, { encoding }));
  const hasInvalidBytes = value?.conflicts.some(({ theirs }) => theirs.includes("\ufffd"));
  const disabled = !value?.conflicts.length;
  const actions = (
    <>
      <Button disabled={disabled} onClick={createChoiceHandler("mine")}>
        Keep Studio's
      </Button>
      <Button disabled={disabled} onClick={createChoiceHandler("theirs")}>
        Take the file's
      </Button>
      <Button disabled={disabled} kind="primary" onClick={createChoiceHandler("both")}>
        Keep both
      </Button>
    </>
  );
  return (
    <Dialog title="Changed in both places" size="wide" close={close} actions={actions}>
      <p class="muted">Your choice settles these lines. Every other change, from either side, is kept.</p>
      {hasInvalidBytes && (
        <div class="row">
          <p class="muted grow">{"\ufffd"} stands for a byte that is not valid in the story's encoding.</p>
          <Button small onClick={chooseEncoding}>
            Read the file in another encoding…
          </Button>
        </div>
      )}
      {!value && <EmptyState busy={!problem}>{problem?.message ?? "Comparing…"}</EmptyState>}
      {value?.conflicts.map(({ line, mine, theirs }) => (
        <div key={line} class="conflict">
          <h3>In Studio, line {line}</h3>
          <pre class="code-block">{mine || "(nothing)"}</pre>
          <h3>In the file</h3>
          <pre class="code-block">{theirs || "(nothing)"}</pre>
        </div>
      ))}
      <FormError text={error} />
    </Dialog>
  );
}
