import { presentableDiff } from "@codemirror/merge";
import { BookmarkPlus } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import type { Version } from "@/generated/protocol";
import {
  Button,
  confirmAction,
  Dialog,
  EmptyState,
  promptForText,
  type Story,
  showDialog,
  showToast,
} from "@/studio";
import { formatTime } from "@/ui/format";
import { Compare, DIFF_LIMITS } from "./Compare";
import { formatUngroupedCount, watchTopic } from "./updates";

const CURRENT_TEXT_ID = "";
const MINOR_SECONDS = 600;
const MINOR_LINES = 5;

/** Whether `version` precedes only a small deletion, shortly before the `newer` one. Co-writing makes many. */
function isMinor(version: Version, newer?: Version): boolean {
  if (!newer || version.name || !version.before?.startsWith("a deletion")) return false;
  return newer.at - version.at < MINOR_SECONDS && version.lines - newer.lines < MINOR_LINES;
}

function getVersionTitle({ name, at }: Version): string {
  return name ?? formatTime(at);
}

/** Prompts for a name for `version` or, if it is omitted, for a new version of the current text. */
export function promptForVersionName(story: Story, version?: Version): Promise<void> {
  return promptForText({
    title: "Name this version",
    label: "Name",
    confirmLabel: "Keep",
    value: version?.name ?? "",
    submit: (name) => story.room.request("keep_version", { name, id: version?.id }),
  });
}

/**
 * Restores a version as a local edit, so that it can be undone and unchanged text keeps its authors and
 * comments.
 */
async function restoreVersion(story: Story, { id }: Version): Promise<void> {
  const { text, changes } = await story.room.request("read_version", { id, with_changes: true });
  await story.room.request("keep_version", { before_restore: true });
  const current = story.doc.toString();
  const specs = (changes ?? []).map(({ start, end, text }) => ({ from: start, to: end, insert: text }));
  const result = specs.map(
    ({ from, insert }, index) => current.slice(specs[index - 1]?.to ?? 0, from) + insert,
  );
  const lastEnd = specs.at(-1)?.to ?? 0;
  if (lastEnd <= current.length && result.join("") + current.slice(lastEnd) === text) {
    story.applyEdit(specs);
    return;
  }
  // The relay's changes do not apply: someone has typed since, or it left them out.
  const ranges = presentableDiff(current, text, DIFF_LIMITS);
  story.applyEdit(
    ranges.map(({ fromA, toA, fromB, toB }) => ({ from: fromA, to: toA, insert: text.slice(fromB, toB) })),
  );
}

async function openVersion(story: Story, version: Version, versions: Version[]): Promise<void> {
  const loadText = async (id: string) =>
    id === CURRENT_TEXT_ID ? story.doc.toString() : (await story.room.request("read_version", { id })).text;
  const others = versions.filter(({ id }) => id !== version.id);
  const restored = await showDialog<true>(({ close }) => {
    const [other, setOther] = useState(CURRENT_TEXT_ID);
    const loadComparison = async () => {
      const [versionText, otherText] = await Promise.all([loadText(version.id), loadText(other)]);
      const isOtherOlder = others.some(({ id, at }) => id === other && at < version.at);
      return isOtherOlder
        ? { before: otherText, after: versionText }
        : { before: versionText, after: otherText };
    };
    const confirmDelete = async () => {
      if (
        !(await confirmAction(
          `Delete “${getVersionTitle(version)}”?`,
          "It cannot be brought back.",
          "Delete",
        ))
      )
        return;
      await story.room.request("delete_version", { id: version.id });
      close();
    };
    const actions = (
      <>
        <Button kind="quiet" onClick={confirmDelete}>
          Delete…
        </Button>
        <Button onClick={() => promptForVersionName(story, version).then(() => close())}>Name…</Button>
        <Button kind="primary" onClick={() => restoreVersion(story, version).then(() => close(true))}>
          Restore
        </Button>
      </>
    );
    return (
      <Dialog title={`Version: ${getVersionTitle(version)}`} size="wide" close={close} actions={actions}>
        <label class="row">
          Changes between it and
          <select value={other} onChange={(event) => setOther(event.currentTarget.value)}>
            <option value={CURRENT_TEXT_ID}>the text now</option>
            {others.map((candidate) => (
              <option key={candidate.id} value={candidate.id}>
                {getVersionTitle(candidate)}
              </option>
            ))}
          </select>
          <span class="muted">from the older to the newer</span>
        </label>
        <Compare key={other} story={story} load={loadComparison} />
      </Dialog>
    );
  });
  if (!restored) return;
  story.view.focus();
  showToast("Restored. Undo takes it back");
}

export function History({ story }: { story: Story }) {
  const [versions, setVersions] = useState<Version[]>();
  const [showsAll, setShowsAll] = useState(false);
  useEffect(
    () =>
      watchTopic(story, "versions", async () =>
        setVersions((await story.room.request("list_versions")).versions),
      ),
    [story],
  );
  const major = versions?.filter((version, index) => !isMinor(version, versions[index - 1])) ?? [];
  const minorCount = (versions?.length ?? 0) - major.length;
  return (
    <div class="stack">
      <Button icon={BookmarkPlus} onClick={() => promptForVersionName(story)}>
        Name this version…
      </Button>
      {versions?.length === 0 && <EmptyState>A version is kept after each stretch of writing.</EmptyState>}
      <ul class="list" aria-label="Versions">
        {versions &&
          (showsAll ? versions : major).map((version) => (
            <li key={version.id}>
              <button
                type="button"
                class="item version"
                onClick={() => openVersion(story, version, versions)}
              >
                {version.name ? (
                  <b class="user-text">{version.name}</b>
                ) : (
                  <span>{getVersionTitle(version)}</span>
                )}
                <small class="muted">
                  {[
                    version.name
                      ? formatTime(version.at)
                      : version.before
                        ? `Before ${version.before}`
                        : "Automatic",
                    formatUngroupedCount(version.lines, "line"),
                    version.writers.join(", "),
                  ]
                    .filter(Boolean)
                    .join(" · ")}
                </small>
              </button>
            </li>
          ))}
      </ul>
      {minorCount > 0 && (
        <Button kind="quiet" onClick={() => setShowsAll(!showsAll)}>
          {`${showsAll ? "Hide" : "Show"} ${formatUngroupedCount(minorCount, "minor version")}`}
        </Button>
      )}
    </div>
  );
}
