import { Radio, RefreshCw } from "lucide-preact";
import type { Invite } from "@/generated/protocol";
import { startLiveSession } from "@/story/live";
import { Banner, Button, CopyField, confirmAction, identity, Section, type Story, Switch } from "@/studio";
import { endSession, getApprovalReason } from "./session";

export function GoLiveCard({ story }: { story: Story }) {
  if (story.state.value.session) return null;
  if (!story.isHost) return <p class="muted">The story is not live. Only its host can start a session.</p>;
  return (
    <div class="card stack">
      <b>{identity.value?.mode === "drive" ? "This story is not live" : "Only you can see this story"}</b>
      <p class="muted">Go live to invite co-writers and let assistants read along. You decide who stays.</p>
      <Button kind="primary" icon={Radio} onClick={() => startLiveSession(story)}>
        Go live
      </Button>
    </div>
  );
}

function InviteLink({ story, invite: { access, link, needs_approval } }: { story: Story; invite: Invite }) {
  // In Drive mode the file's sharing controls access, so there is one link and it contains no secret.
  if (identity.value?.mode !== "folder") return <CopyField label="invite link" value={link} />;
  const name = access === "edit" ? "editing link" : "viewing link";
  const confirmReplace = async () => {
    const warning = "The old link stops working, also for assistants that are set up with it.";
    if (await confirmAction(`Replace the ${name}?`, warning, "Replace"))
      await story.room.request("replace_invite", { access });
  };
  return (
    <div>
      <div class="person">
        {access === "edit" ? "Can edit" : "Can view"}
        {needs_approval && <span class="tag warning">needs approval</span>}
        <span class="grow" />
        <Button kind="quiet" small icon={RefreshCw} label={`Replace the ${name}`} onClick={confirmReplace} />
      </div>
      <CopyField label={name} value={link} />
    </div>
  );
}

export function Invites({ story }: { story: Story }) {
  const { host, session } = story.state.value;
  if (!host || !session) return null;
  const approvalReason = getApprovalReason(story);
  return (
    <Section title="Invite">
      {host.invites.map((invite) => (
        <InviteLink key={invite.access} story={story} invite={invite} />
      ))}
      {approvalReason && (
        <small class="muted">
          {approvalReason} Newcomers on a marked link wait for your approval, until you replace it.
        </small>
      )}
      {host.local_only && (
        <Banner>
          <small>
            These links work only on this computer. To invite someone elsewhere, start the relay with{" "}
            <code class="unbroken">--public-url</code> behind a tunnel.
          </small>
        </Banner>
      )}
    </Section>
  );
}

export function SessionControls({ story }: { story: Story }) {
  const { host, session } = story.state.value;
  if (!host) return null;
  const endButton = session && (
    <Button small kind="danger" onClick={() => endSession(story)}>
      End session
    </Button>
  );
  return (
    <Section title="Session" actions={endButton}>
      <Switch
        label="Require approval"
        hint="Newcomers wait until you admit them."
        on={host.require_approval}
        onChange={(on) => story.room.request("require_approval", { on })}
      />
      {session && (
        <Switch
          label="Mute all"
          hint="Only you can edit. Agents are frozen too."
          on={session.muted_all}
          onChange={(on) => story.room.request("mute", { on })}
        />
      )}
    </Section>
  );
}
