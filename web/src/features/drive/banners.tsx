import { signal } from "@preact/signals";
import { startLiveSession } from "@/story/live";
import { Banner, Button, memoizePerStory, type Story } from "@/studio";
import { takeOverHosting } from "./google";

const getRequesterNames = memoizePerStory(() => signal<string[]>([]));
const nameListFormat = new Intl.ListFormat("en");

function getFileId(story: Story): string {
  return story.state.value.file ?? story.replica.copy.door.invite ?? "";
}

export function watchLiveRequests(story: Story): () => void {
  return story.room.onChanged("go_live", async () => {
    // If the connection breaks, this runs again when it is back.
    const response = await story.room.request("take_go_live_requests").catch(() => ({ names: [] }));
    getRequesterNames(story).value = [...new Set([...getRequesterNames(story).value, ...response.names])];
  });
}

export function LiveRequestBanner({ story }: { story: Story }) {
  const requesterNames = getRequesterNames(story);
  if (!requesterNames.value.length || story.state.value.session) return null;
  const dismissRequests = () => {
    requesterNames.value = [];
  };
  const actions = (
    <>
      <Button small kind="primary" onClick={() => startLiveSession(story).then(dismissRequests)}>
        Go live
      </Button>
      <Button small kind="quiet" onClick={dismissRequests}>
        Not now
      </Button>
    </>
  );
  return (
    <Banner actions={actions}>
      <b>{nameListFormat.format(requesterNames.value)}</b> would like you to go live.
    </Banner>
  );
}

export function TakeOverBanner({ story }: { story: Story }) {
  const { session, you } = story.state.value;
  if (!session || session.host_present || you.kind !== "person" || you.access !== "edit") return null;
  const action = (
    <Button small onClick={() => takeOverHosting(getFileId(story))}>
      Take over as host
    </Button>
  );
  return (
    <Banner actions={action}>You may edit this file in Drive, so you can keep the session going.</Banner>
  );
}
