import { Bot } from "lucide-preact";
import { useState } from "preact/hooks";
import type { AgentEntry, Participant } from "@/generated/protocol";
import { Button, Section, type Story, Switch, useAsyncValue } from "@/studio";
import { showAgentsDialog } from "./AgentsDialog";
import { getAgentTaskState } from "./tasks";
import { loadWebAgents, webAgents } from "./webAgents";

type Access = Participant["access"];

const ACCESS_TAGS: Record<Access, string> = { read: "read only", suggest: "can suggest", edit: "can edit" };

function ConnectionRow({ story, agent: { id, name } }: { story: Story; agent: AgentEntry }) {
  const connected = story.state.value.host?.agents.find((agent) => agent.id === id);
  const [pendingAccess, setPendingAccess] = useState<Access>("read");
  const access = connected?.access ?? pendingAccess;
  const connectAgent = () => story.room.request("connect_agent", { agent: id, access });
  const setAccess = (access: Access) =>
    connected
      ? story.room.request("connect_agent", { agent: id, access, access_only: true })
      : setPendingAccess(access);
  const revokeAgent = async () => {
    await story.room.request("revoke_agent", { agent: id });
    setPendingAccess("read");
  };
  const isActive = connected && getAgentTaskState(story).isActive(id);
  return (
    <li class={isActive ? "agent-row active" : "agent-row"} aria-label={name}>
      <div class="row">
        <Bot size={16} />
        <bdi class="grow clip">{name}</bdi>
        {connected ? (
          <Button small label={`Revoke ${name}`} onClick={revokeAgent}>
            Revoke
          </Button>
        ) : (
          <Button small kind="primary" label={`Connect ${name}`} onClick={connectAgent}>
            Connect
          </Button>
        )}
      </div>
      {connected && (
        <div class="row">
          <span class={access === "read" ? "tag" : "tag accent"}>{ACCESS_TAGS[access]}</span>
          {connected.muted && <span class="tag warning">muted</span>}
          {isActive && <span class="tag success">active</span>}
          {!isActive && getAgentTaskState(story).isListening(id) && <span class="tag">listening</span>}
        </div>
      )}
      <Switch
        label="Allow this agent to suggest"
        hint="Its changes wait for someone to accept them."
        on={access !== "read"}
        onChange={(on) => setAccess(on ? "suggest" : "read")}
      />
      <Switch
        label="Allow this agent to edit"
        on={access === "edit"}
        onChange={(on) => setAccess(on ? "edit" : "read")}
      />
    </li>
  );
}

function ConnectionList({ story }: { story: Story }) {
  // Reload when an agent connects: it may have been created in another tab.
  const { problem } = useAsyncValue(loadWebAgents, [
    story.state.value.host?.agents.length,
    story.room.online.value,
  ]);
  const agents = webAgents.value;
  const manageButton = (
    <Button small kind="quiet" onClick={showAgentsDialog}>
      {agents?.length ? "Manage…" : "Create…"}
    </Button>
  );
  return (
    <Section title="Web agents" actions={manageButton}>
      {problem && <p class="error">{problem.message}</p>}
      {agents?.length === 0 && (
        <p class="muted">Give a hosted assistant a URL once, then connect it to any story with one click.</p>
      )}
      <ul class="list stack">
        {agents?.map((agent) => (
          <ConnectionRow key={agent.id} story={story} agent={agent} />
        ))}
      </ul>
    </Section>
  );
}

export function Connections({ story }: { story: Story }) {
  return story.isHost ? <ConnectionList story={story} /> : null;
}
