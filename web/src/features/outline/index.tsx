import { useComputed } from "@preact/signals";
import { ListTree } from "lucide-preact";
import { useState } from "preact/hooks";
import type { OutlineEntry, OutlineResult } from "@/generated/engine";
import { AnalysisView, FilterInput, PagedList } from "@/panels/components";
import { goToLocation } from "@/panels/sources";
import { EmptyState, type Feature, type Revision, Section, type Story, useAnalysis } from "@/studio";
import "./outline.css";

/** With more scopes than this, beats are listed only for the scene that has the cursor. */
const MAX_EXPANDED_SCOPES = 120;
const INDENT = 14;

function OutlineEntries({
  story,
  result,
  revision,
}: {
  story: Story;
  result: OutlineResult;
  revision: Revision;
}) {
  const [query, setQuery] = useState("");
  const line = useComputed(
    () => story.doc.lineAt(Math.min(story.selection.value.head, story.doc.length)).number,
  ).value;
  const enclosingScopes = result.scopes.filter((scope) => scope.line <= line && line <= scope.end_line);
  const scene = enclosingScopes.findLast(({ kind }) => kind !== "beat");
  const searchText = query.trim().toLowerCase();
  const isListed = ({ kind, name, about, line }: OutlineEntry) =>
    searchText
      ? `${kind} ${name} ${about}`.toLowerCase().includes(searchText)
      : kind !== "beat" ||
        result.scopes.length <= MAX_EXPANDED_SCOPES ||
        !scene ||
        (scene.kind === "scene" && scene.line <= line && line <= scene.end_line);
  const sections = Object.entries({ Scenes: result.scopes, Cast: result.cast, Rules: result.rules })
    .map(([title, entries]) => ({ title, entries: entries.filter(isListed) }))
    .filter(({ entries }) => entries.length);
  const renderRow = (entry: OutlineEntry) => (
    <button
      type="button"
      class={`item ${entry.kind}`}
      style={{ paddingLeft: `${8 + entry.depth * INDENT}px` }}
      aria-current={entry === enclosingScopes.at(-1)}
      title={entry.about}
      onClick={() => goToLocation(story, revision, { ...entry, path: story.state.peek().path })}
    >
      <span class="kind">{entry.kind}</span> <span class="name clip">{entry.name}</span>{" "}
      <small class="muted grow clip">{entry.about}</small>
    </button>
  );
  return (
    <>
      <FilterInput label="Filter the outline" value={query} onChange={setQuery} />
      {!sections.length && (
        <EmptyState>{searchText ? "Nothing matches." : "Scenes and the cast will appear here."}</EmptyState>
      )}
      {sections.map(({ title, entries }) => (
        <Section key={title} title={title}>
          <div class="outline">
            <PagedList items={entries}>{renderRow}</PagedList>
          </div>
        </Section>
      ))}
    </>
  );
}

function Outline({ story }: { story: Story }) {
  return (
    <AnalysisView analysis={useAnalysis(story, "outline", { entries: true })}>
      {(result, revision) => <OutlineEntries story={story} result={result} revision={revision} />}
    </AnalysisView>
  );
}

export default {
  panels: [{ id: "outline", title: "Outline", icon: ListTree, View: Outline }],
} satisfies Feature;
