import { BookOpen, Drama } from "lucide-preact";
import { Fragment } from "preact";
import { useState } from "preact/hooks";
import type { Recognition, Status } from "@/generated/engine";
import { AnalysisView, Code, PagedList } from "@/panels/components";
import { useHighlight } from "@/panels/highlight";
import { goToLocation } from "@/panels/sources";
import { Button, EmptyState, type Feature, type Revision, Section, type Story, useAnalysis } from "@/studio";
import "./tropes.css";

const GROUPS: Array<[Status, string, string]> = [
  ["confirmed", "Confirmed", "The story has all that these tropes ask for."],
  ["in-flight", "In flight", "Set up, and still owed a pay-off."],
  ["possible", "Possible", "Near misses, a step or two away."],
];
const MAX_MATCHES = 4;

interface Context {
  story: Story;
  revision: Revision;
}

const getTropeKey = ({ status, path, trope }: Recognition) => `${status} ${path} ${trope}`;

function Match({ story, revision, match }: Context & { match: Recognition }) {
  return (
    <div class="stack match">
      <small class="muted">
        Rule {match.rule}
        {match.occurrences > 1 && `, ${match.occurrences.toLocaleString()} times in all`}
      </small>
      <dl>
        {Object.entries(match.bindings).map(([role, value]) => (
          <Fragment key={role}>
            <dt>
              <Code text={`$${role}`} />
            </dt>
            <dd>
              <code>{value}</code>
            </dd>
          </Fragment>
        ))}
      </dl>
      {match.missing.length > 0 && (
        <div class="missing">
          <b>Missing</b>
          {match.missing.map((term) => (
            <Code key={term} text={term} />
          ))}
        </div>
      )}
      <div class="row">
        {[...Map.groupBy(match.spans, ({ line }) => line)].map(([line, [span]]) => (
          <Button key={line} small onClick={() => span && story.revealRange(revision.locate(span))}>
            Line {line}
          </Button>
        ))}
      </div>
    </div>
  );
}

function TropeGroups({ story, revision, tropes }: Context & { tropes: Recognition[] }) {
  const [selectedKey, setSelectedKey] = useState<string | null>(null);
  const grouped = Map.groupBy(tropes, getTropeKey);
  const spans = (grouped.get(selectedKey ?? "") ?? []).flatMap((match) => match.spans);
  useHighlight(
    story,
    revision,
    spans.sort((one, other) => one.line - other.line),
    selectedKey,
  );
  if (!tropes.length)
    return <EmptyState>No tropes yet. They appear as characters get tags and things happen.</EmptyState>;
  const renderRow = (matches: Recognition[]) => {
    const best = matches[0] as Recognition;
    const isExpanded = getTropeKey(best) === selectedKey;
    return (
      <>
        <button
          type="button"
          class="item"
          aria-expanded={isExpanded}
          onClick={() => setSelectedKey(isExpanded ? null : getTropeKey(best))}
        >
          <span class={`dot ${best.status}`} />
          <span class="trope-name">{best.name}</span>{" "}
          <small class="muted grow clip">{Object.values(best.bindings).join(", ")}</small>{" "}
          {best.status !== "confirmed" && <small class="muted">{Math.round(best.confidence * 100)}%</small>}
        </button>
        {isExpanded && (
          <div class="stack opened">
            {matches.slice(0, MAX_MATCHES).map((match, index) => (
              <Match key={index} story={story} revision={revision} match={match} />
            ))}
            <div>
              <Button
                small
                kind="quiet"
                icon={BookOpen}
                onClick={() => goToLocation(story, revision, { ...best, line: 1 })}
              >
                Read the trope
              </Button>
            </div>
          </div>
        )}
      </>
    );
  };
  return GROUPS.map(([status, title, description]) => {
    const rows = [...grouped.values()].filter(([best]) => best?.status === status);
    return (
      <Section key={status} title={title} actions={<span class="tag">{rows.length}</span>}>
        <div class="tropes">
          <small class="muted">{rows.length ? description : "None."}</small>
          <PagedList items={rows}>{renderRow}</PagedList>
        </div>
      </Section>
    );
  });
}

function Tropes({ story }: { story: Story }) {
  return (
    <AnalysisView analysis={useAnalysis(story, "suggest")}>
      {({ tropes }, revision) => <TropeGroups story={story} revision={revision} tropes={tropes} />}
    </AnalysisView>
  );
}

export default {
  panels: [{ id: "tropes", title: "Tropes", icon: Drama, View: Tropes }],
} satisfies Feature;
