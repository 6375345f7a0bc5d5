import { useState } from "preact/hooks";
import type { Span } from "@/generated/protocol";
import { getAvailableAgents } from "@/story/live";
import { getSelectedSpan } from "@/story/spans";
import { activePanel, Button, Dialog, FormError, type Story, showDialog, toErrorInfo } from "@/studio";
import { NotListeningNotice } from "./TaskList";
import { getAgentTaskState } from "./tasks";

const EXCERPT_LENGTH = 400;

export function showTaskDialog(story: Story): Promise<void> {
  const { from, to } = story.view.state.selection.main;
  const excerpt = story.doc.sliceString(from, Math.min(to, from + EXCERPT_LENGTH));
  const span = getSelectedSpan(story);
  return showDialog(({ close }) => (
    <Dialog title="Ask agent" close={close}>
      <TaskForm story={story} span={span} excerpt={excerpt} close={close} />
    </Dialog>
  ));
}

interface Props {
  story: Story;
  span: Span | null;
  excerpt: string;
  close: () => void;
}

function TaskForm({ story, span, excerpt, close }: Props) {
  const { tasks, isListening } = getAgentTaskState(story);
  const agents = getAvailableAgents(story);
  const [selectedId, setSelectedId] = useState(tasks.value.at(-1)?.agent);
  const [instruction, setInstruction] = useState("");
  const [error, setError] = useState("");
  const [busy, setBusy] = useState(false);
  const agent =
    agents.find(({ id }) => id === selectedId) ?? agents.find(({ id }) => isListening(id)) ?? agents[0];
  const closeAndShowPanel = (panel: string) => {
    activePanel.value = panel;
    close();
  };
  if (!agent) {
    return (
      <div class="stack">
        <p>No agent is connected to this story. Connect one under Web agents, in the Live panel.</p>
        <Button kind="primary" onClick={() => closeAndShowPanel("live")}>
          Open the Live panel
        </Button>
      </div>
    );
  }
  const canSubmit = Boolean(instruction.trim()) && !busy;
  const handleSubmit = async (event: Event) => {
    event.preventDefault();
    if (!canSubmit) return;
    setBusy(true);
    try {
      await story.room.request("ask_agent", { agent: agent.id, instruction: instruction.trim(), span });
      closeAndShowPanel("requests");
    } catch (cause) {
      setError(toErrorInfo(cause).message);
      setBusy(false);
    }
  };
  return (
    <form class="stack" onSubmit={handleSubmit}>
      {span ? (
        <pre class="code-block ask-excerpt">{excerpt}</pre>
      ) : (
        <p class="muted">Nothing is selected, so the request is about the whole story.</p>
      )}
      <label class="field">
        Instruction
        <textarea
          rows={3}
          maxLength={8000}
          placeholder="Revise this for me"
          value={instruction}
          onInput={(event) => setInstruction(event.currentTarget.value)}
          onKeyDown={(event) =>
            event.key === "Enter" && !event.shiftKey && !event.isComposing && handleSubmit(event)
          }
        />
      </label>
      <label class="field">
        Agent
        <select value={agent.id} onChange={(event) => setSelectedId(event.currentTarget.value)}>
          {agents.map(({ id, name, access }) => (
            <option key={id} value={id}>
              {access === "read" ? `${name} (can only reply)` : name}
            </option>
          ))}
        </select>
      </label>
      <NotListeningNotice story={story} agent={agent.id} name={agent.name} />
      <FormError text={error} />
      <div class="row end">
        <Button onClick={() => close()}>Cancel</Button>
        <Button kind="primary" type="submit" disabled={!canSubmit}>
          Send
        </Button>
      </div>
    </form>
  );
}
