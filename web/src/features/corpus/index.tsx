import { Library } from "lucide-preact";
import { useState } from "preact/hooks";
import type { CorpusResult } from "@/generated/engine";
import { AnalysisView, FilterInput, PagedList } from "@/panels/components";
import { showSource } from "@/panels/sources";
import { Button, EmptyState, type Feature, runWithErrorToast, type Story, useAsyncValue } from "@/studio";
import { formatCount, formatDateTime } from "@/ui/format";
import { CorpusFallback, StandardCorpusOffer } from "./banners";
import { showCorpusDialog } from "./CorpusDialog";
import { canOfferStandardCorpus, getCorpusOrigin, isMissingCorpusImport, loadStandardCorpus } from "./choice";
import "./corpus.css";

function CurrentCorpus({ story }: { story: Story }) {
  const corpus = story.engine.corpus.value;
  const loadResult = story.engine.corpusLoad.value;
  if (!corpus) return null;
  const { display_name, version } = corpus.manifest;
  const origin = getCorpusOrigin(story);
  const details = [
    version && `Version ${version}`,
    loadResult && formatCount(loadResult.count, "trope"),
    origin?.copy_downloaded_at && `Copy of ${formatDateTime(origin.copy_downloaded_at)}`,
  ];
  return (
    <div class="stack card">
      <div class="row">
        <p class="grow">
          <b>{String(display_name ?? corpus.name)}</b>
          <br />
          <small class="muted">{details.filter(Boolean).join(" · ")}</small>
        </p>
        {story.isHost && (
          <Button small onClick={() => showCorpusDialog(story)}>
            Load another…
          </Button>
        )}
      </div>
      {origin?.skipped_version && (
        <small class="muted">
          Version {origin.skipped_version} needs a newer Troperoom, or was withdrawn.
        </small>
      )}
      {!!loadResult?.errors.length && (
        <details class="corpus-problems">
          <summary>{formatCount(loadResult.errors.length, "problem")} in its files</summary>
          <PagedList items={loadResult.errors}>
            {({ path, line, message }) => (
              <p class="item">
                <small>{path ? `${path}:${line}: ${message}` : message}</small>
              </p>
            )}
          </PagedList>
        </details>
      )}
    </div>
  );
}

function Catalogue({ story, result, isRanked }: { story: Story; result: CorpusResult; isRanked: boolean }) {
  if (!result.count) return <EmptyState>No trope matches.</EmptyState>;
  return (
    <div class="catalogue">
      <PagedList
        items={
          isRanked
            ? result.tropes
            : result.tropes.toSorted((one, other) => one.name.localeCompare(other.name))
        }
      >
        {({ name, path, description }) => (
          <button
            type="button"
            class="item"
            onClick={() => runWithErrorToast(() => showSource(story, { path, line: 1 }))}
          >
            <span class="grow">
              <b>{name}</b> <small class="muted">{description}</small>
            </span>
          </button>
        )}
      </PagedList>
    </div>
  );
}

function Corpus({ story }: { story: Story }) {
  const [query, setQuery] = useState("");
  const [selection, setSelection] = useState({ bucket: "", version: "" });
  const version = story.state.value.corpus;
  const bucket = selection.version === version ? selection.bucket : "";
  const { value: answer, problem } = useAsyncValue(
    () => story.engine.call("corpus", { query, bucket }),
    [query, bucket, version],
  );
  const categories = new Set(answer?.result.buckets.map((name) => name.split("/")[0]).filter(Boolean));
  return (
    <div class="stack">
      <CurrentCorpus story={story} />
      <div class="row">
        <div class="grow">
          <FilterInput label="Search the corpus" value={query} onChange={setQuery} />
        </div>
        <select
          aria-label="Category"
          value={bucket}
          onChange={(event) => setSelection({ bucket: event.currentTarget.value, version })}
        >
          <option value="">All</option>
          {[...categories].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </div>
      <AnalysisView analysis={{ answer, problem }}>
        {(result) => <Catalogue story={story} result={result} isRanked={!!query.trim()} />}
      </AnalysisView>
    </div>
  );
}

export default {
  panels: [{ id: "corpus", title: "Corpus", icon: Library, View: Corpus }],
  banners: [CorpusFallback, StandardCorpusOffer],
  getDiagnosticActions: (story, diagnostic) =>
    isMissingCorpusImport(diagnostic) && canOfferStandardCorpus(story)
      ? [
          {
            name: "Load the standard corpus",
            apply: () => void runWithErrorToast(() => loadStandardCorpus(story)),
          },
        ]
      : [],
  getCommands: (story) =>
    story?.isHost ? [{ title: "Load another corpus…", run: () => showCorpusDialog(story) }] : [],
} satisfies Feature;
