/** Reports that an external change to the file removed recent edits, and offers to restore them. */
import { useEffect, useState } from "preact/hooks";
import type { Removal } from "@/generated/protocol";
import { Banner, Button, type Story } from "@/studio";
import { revertEdits } from "./RevertDialog";
import { watchTopic } from "./updates";

const nameList = new Intl.ListFormat("en");

export function RemovalBanner({ story }: { story: Story }) {
  const [removals, setRemovals] = useState<Removal[]>([]);
  useEffect(
    () =>
      watchTopic(story, "removals", async () =>
        setRemovals((await story.room.request("list_removals")).removals),
      ),
    [story],
  );
  if (!removals.length) return null;
  const positions = removals.map(({ position }) => position);
  const ownId = story.state.value.you.id;
  const names = removals.flatMap(({ authors }) =>
    authors.map(({ id, name }) => (id === ownId ? "you" : name)),
  );
  const actions = (
    <>
      {story.canWrite.value && (
        <Button small kind="primary" onClick={() => revertEdits(story, { positions })}>
          Bring it back
        </Button>
      )}
      <Button small onClick={() => story.room.request("dismiss_removals", { positions })}>
        Dismiss
      </Button>
    </>
  );
  return (
    <Banner tone="warning" actions={actions}>
      <b>
        Another program removed text that <bdi>{nameList.format(new Set(names))}</bdi> wrote:
      </b>{" "}
      <q class="removed-text">{removals.map(({ excerpt }) => excerpt).join(" … ")}</q>
    </Banner>
  );
}
