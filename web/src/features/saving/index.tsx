import { confirmStoryErasure } from "@/app/EraseDialog";
import {
  Banner,
  Button,
  confirmAction,
  downloadText,
  type Feature,
  identity,
  type Story,
  showDialog,
} from "@/studio";
import { ConflictDialog, saveStory } from "./ConflictDialog";
import "./saving.css";

const LABELS = {
  offline: ["Offline", "The relay cannot be reached. This browser keeps what you type."],
  held: ["Not sent", "The relay is not taking your edits. This browser keeps them."],
  syncing: ["Syncing…", "Your latest edits are on their way to the relay."],
  synced: ["Synced", "The relay has stored every edit. The file is next."],
  failed: ["Synced, not saved", "The relay has stored every edit, but the file could not be saved."],
  saved: ["Saved", "The file has every edit."],
};

function SyncStatus({ story }: { story: Story }) {
  const saved = story.room.saveStatus.value;
  const status = story.sync.status.value === "synced" && saved?.problem ? "failed" : story.sync.status.value;
  const [label, description] = LABELS[status];
  return (
    <>
      <span class={`sync-status ${status}`} title={description}>
        <span class="dot" />
        {label}
      </span>
      {identity.value?.mode === "drive" && saved?.revision && (
        <span class="wide-only">Revision {saved.revision}</span>
      )}
    </>
  );
}

function DownloadButton({ story }: { story: Story }) {
  return (
    <Button small onClick={() => downloadText(story.state.value.name, story.doc.toString())}>
      Download
    </Button>
  );
}

async function allowPurge(story: Story): Promise<void> {
  const message = "Google Drive will permanently delete the file's oldest revisions that are not pinned.";
  if (await confirmAction("Save anyway?", message, "Save")) await saveStory(story, { choice: "allow_purge" });
}

function SaveWarning({ story }: { story: Story }) {
  const warning = story.room.saveStatus.value?.warning;
  if (!warning || !story.isHost) return null;
  const actions = (
    <Button small onClick={() => story.room.request("save", { choice: "dismiss_warning" })}>
      Dismiss
    </Button>
  );
  return (
    <Banner tone="warning" actions={actions}>
      <b>Version history.</b> {warning.message}
    </Banner>
  );
}

function SaveErrorBanner({ story }: { story: Story }) {
  const problem = story.room.saveStatus.value?.problem;
  if (!problem) return null;
  const showConflictDialog = () => showDialog(({ close }) => <ConflictDialog story={story} close={close} />);
  const remedies: Record<string, [string, () => unknown]> = {
    conflict: ["Resolve…", () => void showConflictDialog()],
    file_missing: ["Recreate the file", () => saveStory(story, { choice: "recreate" })],
    text_does_not_fit: ["Convert the file to UTF-8", () => saveStory(story, { choice: "convert" })],
    history_full: ["Save anyway…", () => allowPurge(story)],
  };
  const [remedyLabel, remedy] = remedies[problem.code] ?? ["Try again", () => saveStory(story)];
  const actions = story.isHost && (
    <>
      <Button small onClick={remedy}>
        {remedyLabel}
      </Button>
      <DownloadButton story={story} />
      {problem.code === "file_missing" && (
        <Button small kind="quiet" onClick={() => confirmStoryErasure(story)}>
          Erase…
        </Button>
      )}
    </>
  );
  return (
    <Banner tone="danger" actions={actions}>
      <b>Not saved.</b> {problem.message} The relay keeps every edit meanwhile.
    </Banner>
  );
}

function SyncErrorBanner({ story }: { story: Story }) {
  const dropped = story.room.dropped.value;
  const hasUnsentEdits = story.sync.hasUnsentEdits.value;
  const storageNotice = story.replica.isPersisted.value
    ? "This browser keeps what you type, and sends it as soon as it can."
    : "This browser cannot store what you type, so keep this tab open.";
  const actions = hasUnsentEdits && <DownloadButton story={story} />;
  if (!story.room.online.value) {
    return (
      <Banner tone="warning" actions={actions}>
        <b>Offline.</b> {story.canWrite.value && storageNotice} Reconnecting…
      </Banner>
    );
  }
  // The listed errors are transient, or the Live feature explains them.
  if (!dropped || ["out_of_order", "rate_limited", "muted"].includes(dropped.code)) return null;
  return (
    <Banner tone="danger" actions={actions}>
      <b>Not sent.</b> {dropped.message} {storageNotice}
    </Banner>
  );
}

function warnBeforeUnload(story: Story): () => void {
  const handleBeforeUnload = (event: Event) =>
    story.sync.hasUnsentEdits.value && !story.replica.isPersisted.value && event.preventDefault();
  addEventListener("beforeunload", handleBeforeUnload);
  return () => removeEventListener("beforeunload", handleBeforeUnload);
}

export default {
  onOpen: warnBeforeUnload,
  statusBar: [SyncStatus],
  banners: [SyncErrorBanner, SaveErrorBanner, SaveWarning],
  getCommands: (story) =>
    story?.isHost ? [{ title: "Save now", key: "Mod-s", run: () => saveStory(story) }] : [],
} satisfies Feature;
