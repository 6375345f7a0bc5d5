import { useState } from "preact/hooks";
import { getValidation } from "@/story/validation";
import { Banner, Button, type Story, toErrorInfo } from "@/studio";
import { formatCount, formatDateTime } from "@/ui/format";
import {
  canOfferStandardCorpus,
  getCorpusOrigin,
  isMissingCorpusImport,
  loadStandardCorpus,
  retryCorpus,
} from "./choice";

export function StandardCorpusOffer({ story }: { story: Story }) {
  const [isDismissed, setDismissed] = useState(false);
  const [isLoading, setLoading] = useState(false);
  const [error, setError] = useState("");
  const importCount =
    getValidation(story).value.answer?.result.diagnostics.filter(isMissingCorpusImport).length;
  const origin = getCorpusOrigin(story);
  if (isDismissed || !importCount || !origin || !canOfferStandardCorpus(story)) return null;
  const loadCorpus = async () => {
    setLoading(true);
    setError("");
    try {
      await loadStandardCorpus(story);
    } catch (cause) {
      setError(toErrorInfo(cause).message);
    }
    setLoading(false);
  };
  const actions = (
    <>
      {isLoading && <span class="spinner" role="status" aria-label="Loading the corpus" />}
      <Button small kind="primary" onClick={loadCorpus}>
        Load the standard corpus
      </Button>
      <Button small disabled={isLoading} onClick={() => setDismissed(true)}>
        Not now
      </Button>
    </>
  );
  return (
    <Banner tone={error ? "warning" : "info"} actions={actions}>
      {error
        ? `The standard corpus was not loaded. ${error}`
        : `This story imports ${formatCount(importCount, "file")} that the starter corpus lacks. The standard corpus is downloaded from ${URL.parse(origin.standard_address)?.host}, and serves all your stories here.`}
    </Banner>
  );
}

/** Says which corpus is in use when the chosen one cannot be loaded. */
export function CorpusFallback({ story }: { story: Story }) {
  const [isDismissed, setDismissed] = useState(false);
  const origin = getCorpusOrigin(story);
  const problem = story.engine.corpus.value?.problem;
  if (!origin) return null;
  const { failed_source: source, copy_downloaded_at: downloadedAt } = origin;
  const retryButton = source && (
    <Button small onClick={() => retryCorpus(story, source)}>
      Try again
    </Button>
  );
  if (problem) {
    return (
      <Banner tone="warning" actions={retryButton}>
        {origin.is_starter ? "The starter corpus is standing in." : "The corpus is as it was last loaded."}{" "}
        {problem.message}
      </Banner>
    );
  }
  if (downloadedAt === null || isDismissed) return null;
  const actions = (
    <>
      {retryButton}
      <Button small onClick={() => setDismissed(true)}>
        Dismiss
      </Button>
    </>
  );
  return (
    <Banner actions={actions}>
      Using the copy of the corpus that was downloaded on {formatDateTime(downloadedAt)}.{" "}
      {origin.download_error}
    </Banner>
  );
}
