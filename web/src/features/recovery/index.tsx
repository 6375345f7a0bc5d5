import { untracked } from "@preact/signals";
import { RecoveredTextActions } from "@/app/RecoveredTexts";
import { discardRecoveredText, type RecoveredText, recoveredTexts } from "@/story/recoveredTexts";
import { Banner, Button, Dialog, type Feature, type Story, showDialog } from "@/studio";
import { computeMissingChanges } from "./merge";
import "./recovery.css";

function getMissingChanges({ base, text }: RecoveredText, story: Story) {
  return computeMissingChanges(base, text, story.doc.toString());
}

function RecoveryDialog({
  story,
  recovered,
  close,
}: {
  story: Story;
  recovered: RecoveredText;
  close: () => void;
}) {
  const { doc } = story.revision.value;
  const changes = getMissingChanges(recovered, story);
  const applyChanges = () => {
    story.applyEdit(changes);
    // The editor refuses an edit past the size limit.
    if (story.doc !== doc || !changes.length) discardRecoveredText(recovered);
    close();
  };
  const actions = (
    <Button kind="primary" disabled={!story.canWrite.value} onClick={applyChanges}>
      Apply as an edit
    </Button>
  );
  return (
    <Dialog title="Typing that the story lacks" size="wide" close={close} actions={actions}>
      <p class="muted">Applying it makes these changes, as one edit that you can undo.</p>
      {changes.map(({ from, to, insert }) => (
        <div key={from} class="recovered">
          <h3>Line {doc.lineAt(from).number}</h3>
          <pre class="code-block">
            {to > from && <del>{doc.sliceString(from, to)}</del>}
            {insert && <ins>{insert}</ins>}
          </pre>
        </div>
      ))}
    </Dialog>
  );
}

function RecoveryBanners({ story }: { story: Story }) {
  const renderBanner = (recovered: RecoveredText) => {
    const showRecoveryDialog = () =>
      void showDialog(({ close }) => <RecoveryDialog story={story} recovered={recovered} close={close} />);
    const actions = (
      <>
        <Button small kind="primary" onClick={showRecoveryDialog}>
          Review…
        </Button>
        <RecoveredTextActions recovered={recovered} />
      </>
    );
    return (
      <Banner key={recovered.copy.id} tone="warning" actions={actions}>
        <b>This browser kept typing that the story lacks.</b> The relay no longer has the history that it was
        typed into.
      </Banner>
    );
  };
  return <>{recoveredTexts.value.map(renderBanner)}</>;
}

/** Discards each recovered text whose edits are all in the story already. */
function discardMergedTexts(story: Story): void {
  story.addEffect(() => {
    for (const recovered of recoveredTexts.value) {
      if (!getMissingChanges(recovered, story).length) untracked(() => discardRecoveredText(recovered));
    }
  });
}

export default { onOpen: discardMergedTexts, banners: [RecoveryBanners] } satisfies Feature;
