/** Reverts edits. Where later changes overlap, it shows each possible result and lets the person choose. */
import { useState } from "preact/hooks";
import type { PreviewRevert, Reverted, RevertOption, RevertPreview } from "@/generated/protocol";
import {
  Button,
  Dialog,
  EmptyState,
  type Story,
  showDialog,
  showToast,
  toErrorInfo,
  useAsyncValue,
} from "@/studio";
import { Compare } from "./Compare";

const OPTION_LABELS: Record<RevertOption["kind"], [string, string]> = {
  keep_later: ["Keep the later changes", "Lines that were changed later stay as they are."],
  keep_both: ["Keep both", "The earlier text comes back beside the words that were written later."],
  replace_later: ["Replace the later changes", "These passages go back to the earlier text."],
};

/** Returns null if later edits overlap and `choice` is missing or outdated. */
async function requestRevert(
  story: Story,
  request: PreviewRevert,
  choice?: string,
): Promise<Reverted | null> {
  try {
    return await story.room.request("revert", { ...request, choice });
  } catch (error) {
    if (toErrorInfo(error).code === "revert_overlap") return null;
    throw error;
  }
}

interface Props {
  story: Story;
  request: PreviewRevert;
  close: () => void;
}

function RevertDialog({ story, request, close }: Props) {
  const { value, problem, reload } = useAsyncValue<RevertPreview>(() =>
    story.room.request("preview_revert", request),
  );
  const [kind, setKind] = useState<RevertOption["kind"]>();
  const [outdatedPreview, setOutdatedPreview] = useState<RevertPreview>();
  const selected = value?.options.find((option) => option.kind === kind) ?? value?.options[0];
  const applyRevert = async () => {
    if (await requestRevert(story, request, selected?.id)) return close();
    setOutdatedPreview(value);
    reload();
  };
  const actions = (
    <>
      <Button onClick={() => close()}>Cancel</Button>
      <Button kind="primary" disabled={!value || value === outdatedPreview} onClick={applyRevert}>
        Apply
      </Button>
    </>
  );
  return (
    <Dialog title="A later edit overlaps" size="wide" close={close} actions={actions}>
      {!value && <EmptyState busy={!problem}>{problem?.message ?? "Comparing…"}</EmptyState>}
      {outdatedPreview && (
        <p role="alert">These passages changed again, so nothing was applied. Check the result.</p>
      )}
      {value && !selected && <EmptyState>Nothing overlaps any more.</EmptyState>}
      {value && selected && (
        <>
          <fieldset class="stack revert-options">
            <legend class="muted">This text was changed again afterwards. Choose the result.</legend>
            {value.options.map((option) => (
              <label key={option.kind} class="row">
                <input
                  type="radio"
                  name="revert"
                  checked={option === selected}
                  onChange={() => setKind(option.kind)}
                />
                <span>
                  <b>{OPTION_LABELS[option.kind][0]}.</b> {OPTION_LABELS[option.kind][1]}
                </span>
              </label>
            ))}
          </fieldset>
          <Compare
            key={selected.id}
            story={story}
            load={async () => ({ before: value.text, after: selected.text })}
          />
        </>
      )}
    </Dialog>
  );
}

export async function revertEdits(story: Story, request: PreviewRevert): Promise<void> {
  const reverted = await requestRevert(story, request);
  if (!reverted)
    void showDialog(({ close }) => <RevertDialog story={story} request={request} close={close} />);
  else if (!reverted.changed) showToast("The text stays as it is: it already reads that way");
}
