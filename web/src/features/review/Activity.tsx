import { Redo2, Undo2 } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import type { ActivityEdit, Activity as ActivityList, ActivityTask } from "@/generated/protocol";
import { resolveSpan } from "@/story/spans";
import { Button, Dialog, Section, type Story, showDialog } from "@/studio";
import { Compare } from "./Compare";
import { Byline, Excerpt } from "./components";
import { revertEdits } from "./RevertDialog";
import { formatUngroupedCount, watchTopic } from "./updates";

const TASK_PAGE_SIZE = 30;
const EDIT_PAGE_SIZE = 10;

function EditActions({ story, edits }: { story: Story; edits: ActivityEdit[] }) {
  if (!story.canWrite.value) return null;
  const positions = edits.map(({ position }) => position);
  const undo = edits.every(({ reverted_by }) => reverted_by);
  const isMultiple = edits.length > 1;
  const toggleRevert = () => revertEdits(story, { positions, undo });
  const showComparison = () =>
    void showDialog(({ close }) => (
      <Dialog title={isMultiple ? "What these edits do" : "What this edit does"} size="wide" close={close}>
        <Compare story={story} load={() => story.room.request("compare_edits", { positions })} />
      </Dialog>
    ));
  return (
    <div class="row">
      <Button small icon={undo ? Redo2 : Undo2} onClick={toggleRevert}>
        {undo ? "Undo revert" : "Revert"}
        {isMultiple && (undo ? " of all" : " all")}
      </Button>
      <Button small kind="quiet" onClick={showComparison}>
        {isMultiple ? "Effect of all…" : "Effect…"}
      </Button>
    </div>
  );
}

function Edit({ story, edit }: { story: Story; edit: ActivityEdit }) {
  const { reason, removed, added, places: changeCount, span, accepted_by, reverted_by } = edit;
  return (
    <li class="stack">
      {reason && <p class="user-text">{reason}</p>}
      <Excerpt removed={removed} added={added} onClick={() => story.revealRange(resolveSpan(story, span))} />
      {(changeCount > 1 || accepted_by || reverted_by) && (
        <div class="row">
          {changeCount > 1 && <span class="tag accent">changes {changeCount} places</span>}
          {accepted_by && <span class="tag success">accepted by {accepted_by}</span>}
          {reverted_by && <span class="tag warning">reverted by {reverted_by}</span>}
        </div>
      )}
      <EditActions story={story} edits={[edit]} />
    </li>
  );
}

function Task({ story, task: { agent, instruction, edits } }: { story: Story; task: ActivityTask }) {
  const [visibleCount, setVisibleCount] = useState(EDIT_PAGE_SIZE);
  return (
    <li class="card stack task">
      <Byline writer={agent} at={edits[0]?.at} />
      {instruction && <b class="user-text">{instruction}</b>}
      {edits.length > 1 && (
        <>
          <p class="muted">{formatUngroupedCount(edits.length, "edit")} for one request</p>
          <EditActions story={story} edits={edits} />
        </>
      )}
      <ul class={edits.length > 1 ? "list stack several" : "list"}>
        {edits.slice(0, visibleCount).map((edit) => (
          <Edit key={edit.position} story={story} edit={edit} />
        ))}
      </ul>
      {edits.length > visibleCount && (
        <Button small kind="quiet" onClick={() => setVisibleCount(visibleCount * 3)}>
          Show earlier edits
        </Button>
      )}
    </li>
  );
}

export function Activity({ story }: { story: Story }) {
  const [limit, setLimit] = useState(TASK_PAGE_SIZE);
  const [list, setList] = useState<ActivityList>();
  useEffect(
    () =>
      watchTopic(story, "activity", async () =>
        setList(await story.room.request("list_activity", { limit })),
      ),
    [story, limit],
  );
  return (
    <Section title="Activity">
      {list?.tasks.length === 0 && (
        <p class="muted">Each edit by an assistant is listed here, to take back.</p>
      )}
      <ul class="list stack">
        {list?.tasks.map((task) => (
          <Task key={task.request ?? task.edits[0]?.position} story={story} task={task} />
        ))}
      </ul>
      {list?.more && (
        <Button small kind="quiet" onClick={() => setLimit(limit * 2)}>
          Show earlier activity
        </Button>
      )}
    </Section>
  );
}
