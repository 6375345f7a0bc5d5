import { Lightbulb } from "lucide-preact";
import { useState } from "preact/hooks";
import type { DerivedFact, FactsResult, Reason } from "@/generated/engine";
import { AnalysisView, Code, FilterInput, PagedList } from "@/panels/components";
import { useHighlight } from "@/panels/highlight";
import { formatLocation, goToLocation, isStoryPath } from "@/panels/sources";
import {
  EmptyState,
  type Feature,
  type Revision,
  runWithErrorToast,
  type Story,
  useAnalysis,
} from "@/studio";
import "./facts.css";

const INDENT = 12;
const MAX_INDENT_DEPTH = 6;

const getFactKey = ({ fact, at }: DerivedFact) => `${at} ${fact}`;

function DerivedFactList({
  story,
  result,
  revision,
}: {
  story: Story;
  result: FactsResult;
  revision: Revision;
}) {
  const [selectedKey, setSelectedKey] = useState<string | null>(null);
  const reasons = result.facts.find((fact) => getFactKey(fact) === selectedKey)?.because ?? [];
  const statedReasons = reasons.filter(({ rule, path }) => !rule && isStoryPath(story, path));
  useHighlight(
    story,
    revision,
    statedReasons.map(({ line }) => ({ line, column: 1 })),
    selectedKey,
  );
  const renderReason = (reason: Reason, index: number) => (
    <div
      key={index}
      class="reason"
      style={{ marginLeft: `${8 + Math.min(reason.depth, MAX_INDENT_DEPTH) * INDENT}px` }}
    >
      <button
        type="button"
        class="item"
        onClick={() => runWithErrorToast(() => goToLocation(story, revision, reason))}
      >
        <span class="grow">
          {index > 0 && <Code text={reason.fact} />}
          <small class="muted">
            {reason.rule ? `Rule ${reason.rule} derives this from:` : formatLocation(story, reason)}
          </small>
        </span>
      </button>
    </div>
  );
  return (
    <div class="facts">
      <PagedList items={result.facts} total={result.count}>
        {(fact) => {
          const isExpanded = getFactKey(fact) === selectedKey;
          return (
            <>
              <button
                type="button"
                class={fact.ended ? "item ended" : "item"}
                aria-expanded={isExpanded}
                onClick={() => setSelectedKey(isExpanded ? null : getFactKey(fact))}
              >
                <span class="grow">
                  <Code text={fact.fact} />
                  <small class="muted">
                    From {fact.at}
                    {fact.ended && ` until ${fact.ended}`}
                  </small>
                </span>
              </button>
              {isExpanded && <div class="stack opened">{fact.because.map(renderReason)}</div>}
            </>
          );
        }}
      </PagedList>
    </div>
  );
}

function Facts({ story }: { story: Story }) {
  const [query, setQuery] = useState("");
  const emptyMessage = query
    ? "No derived fact matches."
    : "No rule has drawn a conclusion from this story yet.";
  return (
    <div class="stack">
      <p class="muted">What the rules conclude from your story. Choose a fact to see why.</p>
      <FilterInput label="Filter the facts" value={query} onChange={setQuery} />
      <AnalysisView analysis={useAnalysis(story, "facts", { query })}>
        {(result, revision) =>
          result.count ? (
            <DerivedFactList story={story} result={result} revision={revision} />
          ) : (
            <EmptyState>{emptyMessage}</EmptyState>
          )
        }
      </AnalysisView>
    </div>
  );
}

export default {
  panels: [{ id: "facts", title: "Facts", icon: Lightbulb, View: Facts }],
} satisfies Feature;
