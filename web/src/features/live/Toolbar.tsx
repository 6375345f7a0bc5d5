import { Radio } from "lucide-preact";
import { togglePanel } from "@/app/SidePanel";
import { startLiveSession } from "@/story/live";
import { activePanel, Button, Menu, type Story } from "@/studio";
import { getFollowedId, toggleFollow } from "./follow";
import { Avatar, hasCursor } from "./People";
import { formatParticipantName } from "./session";

const MAX_CHIPS = 4;

function showLivePanel(): void {
  activePanel.value = "live";
}

export function ParticipantChips({ story }: { story: Story }) {
  const { participants, you } = story.state.value;
  const others = participants.filter(({ id }) => id !== you.id);
  if (!others.length) return null;
  return (
    <ul class="list chips" aria-label="Participants">
      {others.slice(0, MAX_CHIPS).map((person) => (
        <li key={person.id}>
          <button
            type="button"
            class="chip"
            title={hasCursor(person) ? `Follow ${person.name}` : formatParticipantName(person)}
            aria-label={formatParticipantName(person)}
            aria-pressed={getFollowedId(story).value === person.id}
            onClick={() => (hasCursor(person) ? toggleFollow(story, person.id) : showLivePanel())}
          >
            <Avatar person={person} />
            <bdi class="chip-name clip">{formatParticipantName(person)}</bdi>
          </button>
        </li>
      ))}
      {others.length > MAX_CHIPS && (
        <li>
          <Button small kind="quiet" onClick={showLivePanel}>
            +{others.length - MAX_CHIPS}
          </Button>
        </li>
      )}
    </ul>
  );
}

export function EngineCallCounter({ story }: { story: Story }) {
  const callers = Object.values(story.room.usage.value).filter(({ calls }) => calls > 0);
  if (!callers.length) return null;
  const total = callers.reduce((sum, { calls }) => sum + calls, 0);
  const breakdown = callers
    .map(({ name, calls }) => (callers.length > 1 ? `${name} ${calls}` : name))
    .join(", ");
  const trigger = (
    <span class={callers.some(({ active }) => active) ? "call-pill tag success" : "call-pill tag"}>
      ⚙ {total} <span class="call-split clip">{breakdown}</span>
    </span>
  );
  return (
    <Menu label={`Engine calls: ⚙ ${total} ${breakdown}`} align="end" trigger={trigger}>
      {callers.map(({ participant, name, calls }) => (
        <button key={participant} type="button" role="menuitem" onClick={showLivePanel}>
          <bdi>{name}</bdi>{" "}
          <span class="muted">
            {calls} {calls === 1 ? "call" : "calls"}
          </span>
        </button>
      ))}
      {!story.state.value.host?.serving && (
        <small class="item muted">Another of your tabs answers them.</small>
      )}
    </Menu>
  );
}

export function LiveButton({ story }: { story: Story }) {
  const isLive = Boolean(story.state.value.session);
  return (
    <span class={isLive ? "live-button on" : "live-button"}>
      <Button
        kind={isLive ? "plain" : "primary"}
        icon={Radio}
        pressed={isLive}
        onClick={() => (isLive || !story.isHost ? togglePanel("live") : startLiveSession(story))}
      >
        Live
      </Button>
    </span>
  );
}
