import { Radio } from "lucide-preact";
import { Slot } from "@/app/Slot";
import { startLiveSession } from "@/story/live";
import { activePanel, Banner, Button, type Command, copyText, type Feature, type Story } from "@/studio";
import { Assistants } from "./Assistants";
import { getFollowedId, toggleFollow, trackFollowedCursor } from "./follow";
import { GoLiveCard, Invites, SessionControls } from "./Hosting";
import { hasCursor, JoinRequestBanner, JoinRequests, People } from "./People";
import { endSession } from "./session";
import { EngineCallCounter, LiveButton, ParticipantChips } from "./Toolbar";
import "./live.css";

function AccessBanners({ story }: { story: Story }) {
  const { you, session, can_write } = story.state.value;
  if (story.isHost) return null;
  const unsentNotice =
    story.sync.hasUnsentEdits.value &&
    " What you had typed is kept here, and is sent when you may edit again.";
  return (
    <>
      {!can_write && you.access !== "edit" && (
        <Banner>You are viewing this story and cannot change it.</Banner>
      )}
      {!can_write && you.access === "edit" && (
        <Banner tone="warning">
          <b>The host has muted {session?.muted_all ? "everyone" : "you"}.</b>
          {unsentNotice}
        </Banner>
      )}
      {session && !session.host_present && (
        <Banner>The host is away. The session ends unless they return soon.</Banner>
      )}
    </>
  );
}

function FollowingBanner({ story }: { story: Story }) {
  const person = story.state.value.participants.find(({ id }) => id === getFollowedId(story).value);
  if (!person) return null;
  return (
    <Banner
      actions={
        <Button small onClick={() => toggleFollow(story, null)}>
          Stop following
        </Button>
      }
    >
      Following <b>{person.name}</b>
    </Banner>
  );
}

function JoinRequestAlert({ story }: { story: Story }) {
  return activePanel.value === "live" ? null : <JoinRequestBanner story={story} />;
}

function getCommands(story: Story | null): Command[] {
  if (!story) return [];
  const { session, host, participants, you } = story.state.value;
  const followCommands = participants
    .filter((person) => person.id !== you.id && hasCursor(person))
    .map(({ id, name }) => ({ title: `Follow ${name}`, run: () => toggleFollow(story, id) }));
  if (!story.isHost) return followCommands;
  if (!session) return [{ title: "Go live", run: () => startLiveSession(story) }];
  return [
    ...(host?.invites ?? []).map(({ access, link }) => ({
      title: `Copy the ${access === "edit" ? "invite" : "viewing"} link`,
      run: () => copyText(link),
    })),
    {
      title: session.muted_all ? "Unmute all" : "Mute all",
      run: () => story.room.request("mute", { on: !session.muted_all }),
    },
    { title: "End the live session…", run: () => endSession(story) },
    ...followCommands,
  ];
}

export default {
  onOpen: trackFollowedCursor,
  getCommands,
  panels: [
    {
      id: "live",
      title: "Live",
      icon: Radio,
      View: ({ story }) => <Slot name="liveSections" story={story} />,
      getBadgeCount: (story) => story.state.value.host?.knocks.length ?? 0,
    },
  ],
  liveSections: [GoLiveCard, JoinRequests, Invites, People, SessionControls, Assistants],
  toolbar: [ParticipantChips, EngineCallCounter, LiveButton],
  banners: [JoinRequestAlert, AccessBanners, FollowingBanner],
} satisfies Feature;
