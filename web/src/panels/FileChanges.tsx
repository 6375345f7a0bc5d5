import { Undo2 } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import type { FileChange } from "@/generated/protocol";
import { toErrorInfo } from "@/relay/errors";
import { localAgents, undoChange } from "@/relay/localAgents";
import { Button } from "@/ui/Button";
import { Section } from "@/ui/components";
import { confirmAction } from "@/ui/Dialog";
import { formatTime } from "@/ui/format";

function formatSummary({ action, files, detail }: FileChange): string {
  if (action === "moved") return detail ?? "";
  if (action === "renamed") return `${detail} in ${files.join(", ")}`;
  return `${action[0]?.toUpperCase()}${action.slice(1)} ${files[0]}`;
}

function ChangeRow({ change }: { change: FileChange }) {
  const { id, agent, at, action, files, detail, undone, partly_undone } = change;
  const [undoError, setUndoError] = useState<string | null>(null);
  // Undoing another change can make the error obsolete.
  const undoneCount = localAgents.value?.changes.filter((other) => other.undone).length;
  useEffect(() => setUndoError(null), [undoneCount]);
  const updatedImports = action === "moved" && files.length > 1 && `mended ${files.slice(1).join(", ")}`;
  const details = updatedImports || (action === "edited" && detail);
  const confirmUndo = async () => {
    const warning = "Whatever has been written in it since goes with it.";
    if (action === "created" && !(await confirmAction(`Delete ${files[0]}?`, warning, "Delete"))) return;
    setUndoError(null);
    await undoChange(id).catch((error) => setUndoError(toErrorInfo(error).message));
  };
  return (
    <li class="row">
      <div class="grow">
        <bdi class={undone ? "muted" : ""}>{formatSummary(change)}</bdi>
        <small class="muted">
          <bdi>{agent}</bdi> · {formatTime(at)}
          {details && ` · ${details}`}
        </small>
        {partly_undone && <span class="tag warning">Partly undone</span>}
        {undoError && (
          <small class="error" role="alert">
            {undoError}
          </small>
        )}
      </div>
      {undone ? (
        <span class="tag">Undone</span>
      ) : (
        <Button
          small
          kind="quiet"
          icon={Undo2}
          label={`Undo: ${formatSummary(change)}`}
          onClick={confirmUndo}
        >
          Undo
        </Button>
      )}
    </li>
  );
}

export function ChangeList({ changes }: { changes: FileChange[] }) {
  return (
    <ul class="list local-changes">
      {changes.map((change) => (
        <ChangeRow key={change.id} change={change} />
      ))}
    </ul>
  );
}

/** Lists the file changes that do not belong to a single story, for the Review panel. */
export function FileChanges() {
  const changes = localAgents.value?.changes.filter(({ action }) => action !== "edited") ?? [];
  if (!changes.length) return null;
  return (
    <Section title="Files">
      <ChangeList changes={changes} />
    </Section>
  );
}
