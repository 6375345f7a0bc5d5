import { fetchFileBytes, promptForEncoding } from "@/app/EncodingDialog";
import type { ErrorInfo, OpenDocument } from "@/generated/protocol";
import { Button, callApi, Message, Notice, parseStoryTarget } from "@/studio";

/** The page for a story that cannot be opened until its encoding is named. */
export function renderEncodingErrorPage(problem: ErrorInfo, retry: () => void) {
  const file = parseStoryTarget(new URL(location.href))?.file;
  if (problem.code !== "encoding_required" || !file) return null;
  const chooseEncoding = async () => {
    const entry = await promptForEncoding(file, await fetchFileBytes(file), (encoding) =>
      callApi("POST", "/api/documents", { file, encoding } satisfies OpenDocument).then(() => true),
    );
    if (entry) retry();
  };
  return (
    <Notice title="Which encoding is this?">
      <p>
        <Message text={problem.message} />
      </p>
      <div class="row">
        <Button kind="primary" onClick={chooseEncoding}>
          Choose the encoding…
        </Button>
        <a class="button quiet" href="/">
          All stories
        </a>
      </div>
    </Notice>
  );
}
