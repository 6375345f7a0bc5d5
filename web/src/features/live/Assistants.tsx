import { useState } from "preact/hooks";
import type { ClientWheel } from "@/generated/protocol";
import { ClientPicker } from "@/panels/ClientConfiguration";
import { buildServerName, CLIENT_HINTS, type ClientName, formatConfiguration } from "@/panels/mcpClients";
import {
  Banner,
  CopyField,
  callApi,
  identity,
  parseStoryTarget,
  Section,
  type Story,
  useAsyncValue,
} from "@/studio";
import { getInviteLink } from "./session";

/** The relay's origin as other computers reach it, and the arguments that join the story. */
interface JoinTarget {
  origin: string;
  args: string[];
}

function getJoinTarget(story: Story): JoinTarget | null {
  const storyTarget = parseStoryTarget(new URL(location.href));
  if (identity.value?.mode === "drive") {
    const file = storyTarget?.invite ?? storyTarget?.file;
    return file ? { origin: location.origin, args: ["--file", file, "--relay", location.origin] } : null;
  }
  if (!story.state.value.session) return null;
  // An assistant on this connection only reads, so the host's configuration need not hold a link that can
  // edit. A guest knows only the link by which they came.
  const link =
    getInviteLink(story, "read") ?? (storyTarget?.invite && `${location.origin}/join/${storyTarget.invite}`);
  return link ? { origin: new URL(link).origin, args: ["--join", link] } : null;
}

function buildUvxCommand({ origin, args }: JoinTarget, wheel: ClientWheel, isDrive: boolean): string[] {
  const url = origin + wheel.path;
  const source = isDrive ? `troperoom-mcp[drive] @ ${url}` : url;
  // Without --python, uv can pick an older default Python and fail although a newer one is installed.
  return ["uvx", "--from", source, "--python", wheel.requires_python, "troperoom-mcp", ...args];
}

function Configurations({ story, target }: { story: Story; target: JoinTarget }) {
  const [client, setClient] = useState<ClientName>("Claude Code");
  const { value: wheel, problem } = useAsyncValue(() => callApi<ClientWheel>("GET", "/api/client-wheel"));
  const isDrive = identity.value?.mode === "drive";
  const installedCommand = story.isHost && identity.value?.mcp_command;
  const formatCommand = (command: string[]) =>
    formatConfiguration(client, command, buildServerName(story.state.value.name, command.join(" ")));
  return (
    <Section title="Bring an assistant">
      <ClientPicker client={client} onSelect={setClient} />
      {problem && <Banner tone="warning">{problem.message}</Banner>}
      {wheel && (
        <CopyField
          label="uvx configuration"
          value={formatCommand(buildUvxCommand(target, wheel, isDrive))}
          rows={5}
        />
      )}
      <small class="muted">
        {CLIENT_HINTS[client]} It needs only <code>uv</code>, on any computer that reaches this relay. The
        assistant {isDrive ? "signs in as you, and only reads" : "only reads"}.
        {!isDrive && !story.isHost && " The text holds your invite link."}
      </small>
      {installedCommand && (
        <>
          <small class="muted">Or without uv, on the computer that runs the relay:</small>
          <CopyField
            label="client configuration"
            value={formatCommand([...installedCommand, ...target.args])}
            rows={3}
          />
        </>
      )}
    </Section>
  );
}

export function Assistants({ story }: { story: Story }) {
  const target = getJoinTarget(story);
  return target && <Configurations story={story} target={target} />;
}
