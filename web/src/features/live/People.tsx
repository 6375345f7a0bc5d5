import { Eye, Pencil, PencilOff, UserX } from "lucide-preact";
import type { Participant } from "@/generated/protocol";
import { Banner, Button, confirmAction, identity, Section, type Story } from "@/studio";
import { getFollowedId, toggleFollow } from "./follow";
import { formatParticipantName, getApprovalReason } from "./session";

const graphemes = new Intl.Segmenter();

export function Avatar({ person }: { person: Participant }) {
  const initial = graphemes.segment(person.name).containing(0)?.segment.toUpperCase();
  return <span class="avatar" style={{ background: person.color }} data-initial={initial} aria-hidden />;
}

/** `troperoom mcp --join` only reads, so it has no cursor to follow and nothing to mute. */
export function hasCursor({ kind }: Participant): boolean {
  return kind !== "mcp";
}

function Person({ story, person }: { story: Story; person: Participant }) {
  const { id, name, muted } = person;
  const isYou = id === story.state.value.you.id;
  const canModerate = story.isHost && !isYou && person.kind !== "local";
  const confirmRemove = async () => {
    const warning =
      identity.value?.mode === "folder"
        ? "They cannot come back to this session, and newcomers on your links will need your approval."
        : "They cannot come back to this session.";
    if (await confirmAction(`Remove ${name}?`, warning, "Remove")) {
      await story.room.request("decide", { participant: id, decision: "remove" });
    }
  };
  return (
    <li class="person">
      <Avatar person={person} />
      <bdi class="clip">{formatParticipantName(person)}</bdi>
      {isYou && <span class="tag">you</span>}
      {person.kind === "host" && <span class="tag accent">host</span>}
      {person.access === "read" && <span class="tag">viewing</span>}
      {muted && <span class="tag warning">muted</span>}
      {story.room.usage.value[id]?.active && <span class="tag success">active</span>}
      <span class="grow" />
      {!isYou && hasCursor(person) && (
        <Button
          kind="quiet"
          small
          icon={Eye}
          label={`Follow ${name}`}
          pressed={getFollowedId(story).value === id}
          onClick={() => toggleFollow(story, id)}
        />
      )}
      {canModerate && person.access !== "read" && (
        <Button
          kind="quiet"
          small
          icon={muted ? Pencil : PencilOff}
          label={`${muted ? "Unmute" : "Mute"} ${name}`}
          onClick={() => story.room.request("mute", { participant: id, on: !muted })}
        />
      )}
      {canModerate && (
        <Button kind="quiet" small icon={UserX} label={`Remove ${name}`} onClick={confirmRemove} />
      )}
    </li>
  );
}

export function People({ story }: { story: Story }) {
  const { session, participants } = story.state.value;
  if (!session) return null;
  return (
    <Section title="In the room">
      <ul class="list">
        {participants.map((person) => (
          <Person key={person.id} story={story} person={person} />
        ))}
      </ul>
    </Section>
  );
}

function AdmissionButtons({ story, person }: { story: Story; person: Participant }) {
  const createDecisionHandler = (decision: "admit" | "decline") => () =>
    story.room.request("decide", { participant: person.id, decision });
  return (
    <>
      <Button small kind="primary" label={`Admit ${person.name}`} onClick={createDecisionHandler("admit")}>
        Admit
      </Button>
      <Button small label={`Decline ${person.name}`} onClick={createDecisionHandler("decline")}>
        Decline
      </Button>
    </>
  );
}

export function JoinRequests({ story }: { story: Story }) {
  const joinRequests = story.state.value.host?.knocks ?? [];
  if (!joinRequests.length) return null;
  return (
    <Section title="Waiting to join">
      <ul class="list">
        {joinRequests.map((person) => (
          <li key={person.id} class="person">
            <Avatar person={person} />
            <bdi class="grow clip">{formatParticipantName(person)}</bdi>
            <AdmissionButtons story={story} person={person} />
          </li>
        ))}
      </ul>
      {identity.value?.mode === "folder" && (
        <small class="muted">Guests choose their own names. Admit only someone you expect.</small>
      )}
    </Section>
  );
}

export function JoinRequestBanner({ story }: { story: Story }) {
  const [first, ...others] = story.state.value.host?.knocks ?? [];
  if (!first) return null;
  return (
    <Banner actions={<AdmissionButtons key={first.id} story={story} person={first} />}>
      <b>{formatParticipantName(first)}</b> asks to join.
      {others.length > 0 && ` ${others.length} more in the Live panel.`} {getApprovalReason(story)}
    </Banner>
  );
}
