import type { AgentTask } from "@/generated/protocol";
import { resolveSpan } from "@/story/spans";
import { Button, CopyField, EmptyState, type Story } from "@/studio";
import { getAgentTaskState, isTaskOpen } from "./tasks";

const LISTEN_PROMPT =
  "Wait for Troperoom requests with trl_wait_for_request, and handle them as they arrive.";
const STATUS_TAGS = { queued: "tag warning", working: "tag accent", done: "tag success", cancelled: "tag" };

export function NotListeningNotice({ story, agent, name }: { story: Story; agent: string; name: string }) {
  const session = story.state.value.session;
  if (session && getAgentTaskState(story).isListening(agent)) return null;
  return (
    <div class="card stack" role="status">
      <p>
        <bdi>{name}</bdi> is not listening. Requests wait for it.{" "}
        {session ? "Paste this into its conversation:" : "Go live, then paste this into its conversation:"}
      </p>
      <CopyField label="sentence" value={LISTEN_PROMPT} rows={3} />
    </div>
  );
}

function TaskCard({ story, task }: { story: Story; task: AgentTask }) {
  const { id, agent_name, status, instruction, span, excerpt, reply } = task;
  return (
    <li class="card stack ask">
      <div class="row">
        <bdi class="clip muted">{agent_name}</bdi>
        <span class={STATUS_TAGS[status]}>{status}</span>
        <span class="grow" />
        {isTaskOpen(task) && (
          <Button small kind="quiet" onClick={() => story.room.request("cancel_ask", { id })}>
            Cancel
          </Button>
        )}
      </div>
      <b>{instruction}</b>
      {span && (
        <button
          type="button"
          class="code-block ask-excerpt"
          title="Show in the story"
          onClick={() => story.revealRange(resolveSpan(story, span))}
        >
          {excerpt}
        </button>
      )}
      {reply && <p>{reply}</p>}
    </li>
  );
}

export function TaskList({ story }: { story: Story }) {
  const tasks = getAgentTaskState(story).tasks.value;
  if (!tasks.length)
    return <EmptyState>Select some text and press ✨ Ask agent. Its reply appears here.</EmptyState>;
  const agentsWithOpenTasks = new Map(
    tasks.filter(isTaskOpen).map(({ agent, agent_name }) => [agent, agent_name]),
  );
  return (
    <div class="stack">
      {[...agentsWithOpenTasks].map(([agent, name]) => (
        <NotListeningNotice key={agent} story={story} agent={agent} name={name} />
      ))}
      <ul class="list stack" aria-label="Requests to agents">
        {tasks.toReversed().map((task) => (
          <TaskCard key={task.id} story={story} task={task} />
        ))}
      </ul>
    </div>
  );
}
