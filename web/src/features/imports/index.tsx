import { signal } from "@preact/signals";
import { fetchFileBytes, promptForEncoding } from "@/app/EncodingDialog";
import type { UnreadableImport } from "@/generated/protocol";
import { Banner, Button, type Feature, memoizePerStory, type Story } from "@/studio";

const getDeclinedPaths = memoizePerStory(() => signal<string[]>([]));

function ShareRequest({ story }: { story: Story }) {
  const { imports } = story.engine;
  const path = imports.withheld.value.find((name) => !getDeclinedPaths(story).value.includes(name));
  if (!path) return null;
  const declinePath = () => {
    getDeclinedPaths(story).value = [...getDeclinedPaths(story).value, path];
  };
  const actions = (
    <>
      <Button small onClick={() => imports.approveFile(path)}>
        Share it
      </Button>
      <Button small kind="quiet" onClick={declinePath}>
        Not now
      </Button>
    </>
  );
  return (
    <Banner key={path} actions={actions}>
      <b>Share this file?</b> The story asks for <code>{path}</code> from your folder. If you share it,
      everyone in a live session can read it.
    </Banner>
  );
}

function UnreadableImports({ story }: { story: Story }) {
  const chooseEncoding = async ({ path, file }: UnreadableImport) =>
    promptForEncoding(path, await fetchFileBytes(file), (encoding) =>
      story.room.request("files", { paths: [], encodings: { [path]: encoding } }),
    );
  return (
    <>
      {story.state.value.host?.unreadable_imports?.map((unreadable) => (
        <Banner
          key={unreadable.path}
          tone="warning"
          actions={
            unreadable.problem.code === "encoding_required" && (
              <Button small onClick={() => chooseEncoding(unreadable)}>
                Choose the encoding…
              </Button>
            )
          }
        >
          <b>An imported file is left out.</b> {unreadable.problem.message}
        </Banner>
      ))}
    </>
  );
}

export default { banners: [ShareRequest, UnreadableImports] } satisfies Feature;
