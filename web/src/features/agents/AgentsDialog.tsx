import { Plus, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import type { AgentCreated, AgentEntry } from "@/generated/protocol";
import { buildServerName } from "@/panels/mcpClients";
import {
  Banner,
  Button,
  CopyField,
  confirmAction,
  Dialog,
  EmptyState,
  runWithErrorToast,
  showDialog,
  useAsyncValue,
} from "@/studio";
import { createAgent, deleteAgent, loadWebAgents, webAgents } from "./webAgents";

export function showAgentsDialog(): Promise<void> {
  return showDialog(AgentsDialog);
}

function NewAgentUrl({ agent: { id, name, url, local_only } }: { agent: AgentCreated }) {
  return (
    <div class="card stack">
      <b>
        Copy <bdi>{name}</bdi>’s URL now. It is not shown again.
      </b>
      <CopyField label="agent URL" value={url} />
      <p class="muted">
        Add it to the assistant as a remote MCP server with no sign-in, and keep it secret. Then press Connect
        in a story’s Live panel. For Claude Code:
      </p>
      <CopyField
        label="command"
        value={`claude mcp add --transport http ${buildServerName(name, id)} ${url}`}
      />
      {local_only && (
        <Banner>
          <small>
            This URL works only on this computer. For a hosted assistant, start the relay with{" "}
            <code>--public-url</code> behind a tunnel.
          </small>
        </Banner>
      )}
    </div>
  );
}

function AgentItem({ agent: { id, name, stories } }: { agent: AgentEntry }) {
  const confirmDelete = async () => {
    const warning = "Its URL stops working at once, for every story. This cannot be undone.";
    if (await confirmAction(`Delete ${name}?`, warning, "Delete")) await deleteAgent(id);
  };
  return (
    <li class="row">
      <bdi class="clip">{name}</bdi>
      <small class="grow clip muted">{stories.join(", ") || "Not connected to any story"}</small>
      <Button kind="quiet" small icon={Trash2} label={`Delete ${name}`} onClick={confirmDelete} />
    </li>
  );
}

function AgentsDialog({ close }: { close: () => void }) {
  const { problem } = useAsyncValue(loadWebAgents);
  const [name, setName] = useState("");
  const [created, setCreated] = useState<AgentCreated[]>([]);
  const agents = webAgents.value;
  const handleSubmit = async (event: Event) => {
    event.preventDefault();
    setName("");
    const agent = await runWithErrorToast(() => createAgent(name.trim()));
    if (agent) setCreated((previous) => [agent, ...previous]);
    else setName(name);
  };
  return (
    <Dialog title="Web agents" close={close}>
      <div class="stack">
        <p class="muted">
          A web agent is an assistant that reaches Troperoom by one lasting URL. It sees only the stories that
          you connect it to.
        </p>
        <form class="row agent-form" onSubmit={handleSubmit}>
          <label class="field grow">
            Name
            <input
              required
              pattern=".*\S.*"
              maxLength={60}
              placeholder="Claude"
              value={name}
              onInput={(event) => setName(event.currentTarget.value)}
            />
          </label>
          <Button kind="primary" type="submit" icon={Plus}>
            Create agent
          </Button>
        </form>
        {created
          .filter(({ id }) => agents?.some((agent) => agent.id === id))
          .map((agent) => (
            <NewAgentUrl key={agent.id} agent={agent} />
          ))}
        {problem && <Banner tone="warning">{problem.message}</Banner>}
        {!problem && !agents?.length && (
          <EmptyState busy={!agents}>{agents ? "No agents yet." : "Loading…"}</EmptyState>
        )}
        <ul class="list" aria-label="Your agents">
          {agents?.map((agent) => (
            <AgentItem key={agent.id} agent={agent} />
          ))}
        </ul>
      </div>
    </Dialog>
  );
}
