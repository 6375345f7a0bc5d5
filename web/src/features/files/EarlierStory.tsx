import type { EarlierDocument, OpenDocument } from "@/generated/protocol";
import { Banner, Button, buildStoryUrl, callApi, confirmAction, type Story } from "@/studio";
import { formatDateTime } from "@/ui/format";

async function continueDocument(file: string, { document, path }: Omit<EarlierDocument, "saved_at">) {
  const message = `The comments and history of ${path} move to ${file}. So do its links and agents: whoever has them can read this file's text while the story is live.`;
  if (!(await confirmAction("Continue the earlier story?", message, "Continue it"))) return;
  await callApi("POST", "/api/documents", { file, continues: document } satisfies OpenDocument);
  location.assign(buildStoryUrl(file));
}

/** Asks the host to confirm an uncertain match between a file and a stored document. */
export function EarlierStory({ story }: { story: Story }) {
  const { host, file, path } = story.state.value;
  if (!host || !file) return null;
  const replacingFile = host.replacing_file;
  if (replacingFile) {
    const actions = (
      <>
        <Button
          small
          onClick={() => continueDocument(replacingFile, { document: story.entry.document, path })}
        >
          It is this story…
        </Button>
        <Button small onClick={() => location.assign(buildStoryUrl(replacingFile))}>
          Open it as a new story
        </Button>
      </>
    );
    return (
      <Banner actions={actions}>
        <b>Is the new file this story?</b> Until you say so, nobody here sees <code>{replacingFile}</code>.
      </Banner>
    );
  }
  const keepSeparate = () =>
    callApi("POST", "/api/documents", { file, continues: "none" } satisfies OpenDocument);
  return (
    <>
      {host.earlier_documents?.map((earlier) => (
        <Banner
          key={earlier.document}
          actions={
            <>
              <Button small onClick={() => continueDocument(file, earlier)}>
                Continue it…
              </Button>
              <Button small kind="quiet" onClick={keepSeparate}>
                This is a new story
              </Button>
            </>
          }
        >
          <b>Is this an earlier story?</b> <code>{earlier.path}</code>
          {earlier.saved_at && `, last saved ${formatDateTime(earlier.saved_at)},`} has lost its file. Its
          comments, history and links are not attached to this one.
        </Banner>
      ))}
    </>
  );
}
