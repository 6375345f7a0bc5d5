import type { Diagnostic, LoadResult } from "@/generated/engine";
import type { CorpusOrigin, DescribedCorpus } from "@/generated/protocol";
import { createNotPossibleError } from "@/relay/errors";
import { type Story, showToast } from "@/studio";

export function getCorpusOrigin(story: Story): CorpusOrigin | undefined {
  return (story.engine.corpus.value as DescribedCorpus | null)?.origin;
}

/** Store `source` as the host's choice once this tab's engine has accepted it, unless `signal` aborts first. */
export async function chooseCorpus(story: Story, source: string | null, signal?: AbortSignal): Promise<void> {
  if (source !== null) {
    const { files, manifest } = await story.room.request("preview_corpus", { source });
    signal?.throwIfAborted();
    const { result } = await story.engine.call<string, LoadResult>("try_corpus", { files, manifest });
    if (!result.ok) throw createNotPossibleError(result.errors[0]?.message ?? "The engine cannot use it.");
  }
  signal?.throwIfAborted();
  await story.room.request("choose_corpus", { source });
}

/** Load the stored choice `source` again. Throws if its address still fails. */
export async function retryCorpus(story: Story, source: string): Promise<void> {
  const { origin } = (await story.room.request("preview_corpus", { source })) as DescribedCorpus;
  if (origin.download_error) throw createNotPossibleError(origin.download_error);
  await story.room.request("choose_corpus", { source });
}

/** Whether the host may replace the starter corpus, which is not a fallback for a choice that failed. */
export function canOfferStandardCorpus(story: Story): boolean {
  return story.isHost && !!getCorpusOrigin(story)?.is_starter && !story.engine.corpus.value?.problem;
}

export function isMissingCorpusImport({ code, message }: Diagnostic): boolean {
  return code === "missing-import" && message.startsWith("Cannot find trl/");
}

export async function loadStandardCorpus(story: Story): Promise<void> {
  const origin = getCorpusOrigin(story);
  if (!origin) return;
  await chooseCorpus(story, origin.standard_address);
  showToast("The standard corpus is now in use. The Corpus panel can change that.");
}
