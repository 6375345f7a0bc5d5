import { Bot } from "lucide-preact";
import type { LocalAgents } from "@/generated/protocol";
import { ClientConfiguration } from "@/panels/ClientConfiguration";
import { ChangeList } from "@/panels/FileChanges";
import { loadLocalAgents, localAgents, updatePermissions } from "@/relay/localAgents";
import { Banner, Dialog, EmptyState, identity, Section, Switch, showDialog, useAsyncValue } from "@/studio";

export function showSettings(): Promise<void> {
  return showDialog(Settings);
}

function PermissionSwitches({ agents: { reach, write, proposals_only } }: { agents: LocalAgents }) {
  return (
    <div class="stack">
      <Switch
        label="Let agents reach this app"
        hint="Assistants on this computer can read, analyse and play the stories in this folder."
        on={reach}
        onChange={(on) => updatePermissions({ reach: on })}
      />
      <Switch
        label="Let agents change files"
        hint="They can edit, create, move and delete stories and sidecars. You can undo each change."
        on={write}
        disabled={!reach}
        onChange={(on) => updatePermissions({ write: on })}
      />
      <Switch
        label="Limit writes to proposals"
        hint="Their edits wait for you to accept them, and they cannot create, move or delete files."
        on={proposals_only}
        disabled={!reach}
        onChange={(on) => updatePermissions({ proposals_only: on })}
      />
    </div>
  );
}

function SettingsContent({ agents }: { agents: LocalAgents }) {
  const { reach, problem, clients, changed_files, changes } = agents;
  const earlierChanges = changes.filter((change) => change.before_start);
  const command = identity.value?.mcp_command;
  return (
    <>
      <PermissionSwitches agents={agents} />
      {problem && <Banner tone="warning">{problem}</Banner>}
      <Section title="Connected">
        {!clients.length && <p class="muted">{reach ? "No client is connected." : "Agent access is off."}</p>}
        {clients.map(({ name, version }, index) => (
          <p key={index} class="row">
            <Bot size={16} />
            <bdi class="clip">{name}</bdi>
            <bdi class="muted clip">{version}</bdi>
          </p>
        ))}
      </Section>
      <Section title="Changed this session">
        {changed_files.length ? (
          <>
            <ul class="local-files" aria-label="Changed files">
              {changed_files.map((file) => (
                <li key={file} class="tag clip">
                  {file}
                </li>
              ))}
            </ul>
            <ChangeList changes={changes.filter((change) => !change.before_start)} />
          </>
        ) : (
          <p class="muted">No agent has changed a file since the app started.</p>
        )}
      </Section>
      {earlierChanges.length > 0 && (
        <Section title="Changed earlier">
          <ChangeList changes={earlierChanges} />
        </Section>
      )}
      {command && (
        <Section title="Set up a client">
          <ClientConfiguration command={command} />
        </Section>
      )}
      <p class="muted">
        Only your own account can open the channel, which is not a network port.{" "}
        <a href="/manual/local-agents" target="_blank" rel="noreferrer">
          Read more in the manual
        </a>
      </p>
    </>
  );
}

function Settings({ close }: { close: () => void }) {
  const { problem } = useAsyncValue(loadLocalAgents);
  const agents = localAgents.value;
  return (
    <Dialog title="Settings → Agents" close={close}>
      <div class="local-settings">
        {problem && <Banner tone="warning">{problem.message}</Banner>}
        {!agents && !problem && <EmptyState busy>Loading…</EmptyState>}
        {agents?.available && <SettingsContent agents={agents} />}
        {agents && !agents.available && <EmptyState>{agents.problem}</EmptyState>}
      </div>
    </Dialog>
  );
}
