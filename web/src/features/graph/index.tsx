import { ChevronLeft, ChevronRight, Waypoints } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import type { GraphEdge, GraphResult, StorySegment } from "@/generated/engine";
import { AnalysisView, PagedList, SourceLink } from "@/panels/components";
import { useHighlight } from "@/panels/highlight";
import { Button, EmptyState, type Feature, type Revision, Section, type Story, useAnalysis } from "@/studio";
import { formatCount } from "@/ui/format";
import { GraphCanvas } from "./GraphCanvas";
import { getEdgesAtStep, NODE_KINDS } from "./model";
import "./graph.css";

/** A graph with more nodes initially shows only the characters. */
const MAX_INITIAL_NODES = 24;

function BeatSlider({
  steps,
  step,
  onChange,
}: {
  steps: StorySegment[];
  step: number;
  onChange: (to: number) => void;
}) {
  const lastStep = steps.length - 1;
  return (
    <div class="row beat-slider">
      <Button
        small
        icon={ChevronLeft}
        label="Previous beat"
        onClick={() => onChange(Math.max(0, step - 1))}
      />
      <input
        type="range"
        aria-label="Beat"
        aria-valuetext={steps[step]?.name}
        min={0}
        max={lastStep}
        value={step}
        onInput={(event) => onChange(event.currentTarget.valueAsNumber)}
      />
      <Button
        small
        icon={ChevronRight}
        label="Next beat"
        onClick={() => onChange(Math.min(lastStep, step + 1))}
      />
      <output class="clip">{steps[step]?.name}</output>
    </div>
  );
}

function EdgeLabel({ edge, step }: { edge: GraphEdge; step: number }) {
  return (
    <>
      <b>{edge.source}</b> <span class="muted">{edge.label}</span> <b>{edge.target}</b>{" "}
      {step > 0 && edge.since === step && <span class="tag accent">new</span>}
    </>
  );
}

function Relationships({
  story,
  result,
  revision,
}: {
  story: Story;
  result: GraphResult;
  revision: Revision;
}) {
  const kinds = Object.entries(NODE_KINDS).filter(([kind]) =>
    result.nodes.some((node) => node.kind === kind),
  );
  const [hiddenKinds, setHiddenKinds] = useState(() =>
    result.nodes.length > MAX_INITIAL_NODES && kinds[0]?.[0] === "char"
      ? kinds.slice(1).map(([kind]) => kind)
      : [],
  );
  const [selectedStep, setSelectedStep] = useState<number>();
  const step = Math.min(selectedStep ?? Infinity, result.steps.length - 1);
  const { nodes, edges } = useMemo(() => {
    const nodes = result.nodes.filter(({ kind }) => !hiddenKinds.includes(kind));
    const names = new Set(nodes.map(({ name }) => name));
    return {
      nodes,
      edges: result.edges.filter(({ source, target }) => names.has(source) && names.has(target)),
    };
  }, [result, hiddenKinds]);
  const line = result.steps[step]?.line ?? 1;
  useHighlight(story, revision, selectedStep === undefined ? [] : [{ line, column: 1 }], selectedStep);
  const activeEdges = getEdgesAtStep(edges, step).sort((one, other) => other.since - one.since);
  const toggleKind = (kind: string) =>
    setHiddenKinds(
      hiddenKinds.includes(kind) ? hiddenKinds.filter((other) => other !== kind) : [...hiddenKinds, kind],
    );
  return (
    <>
      <div class="stack">
        <BeatSlider steps={result.steps} step={step} onChange={setSelectedStep} />
        <GraphCanvas
          nodes={nodes}
          edges={edges}
          step={step}
          onSelectLine={(line) => story.revealRange(revision.locate({ line }))}
        />
        <div class="row graph-kinds">
          {kinds.map(([kind, { title, colour }]) => (
            <Button
              key={kind}
              small
              kind="quiet"
              pressed={!hiddenKinds.includes(kind)}
              onClick={() => toggleKind(kind)}
            >
              <span class="dot" style={{ color: `var(${colour})` }} />
              {title}
            </Button>
          ))}
        </div>
        {result.omitted > 0 && (
          <small class="muted">{formatCount(result.omitted, "name")} with the fewest ties left out.</small>
        )}
      </div>
      <Section title="Ties at this beat">
        {!activeEdges.length && <small class="muted">None.</small>}
        <PagedList items={activeEdges}>
          {(edge) =>
            edge.line ? (
              <SourceLink story={story} revision={revision} to={{ line: edge.line }}>
                <EdgeLabel edge={edge} step={step} />
              </SourceLink>
            ) : (
              <div class="item">
                <span class="grow">
                  <EdgeLabel edge={edge} step={step} />
                </span>
                <small class="muted">{edge.rule ? `Rule ${edge.rule}` : "Imported"}</small>
              </div>
            )
          }
        </PagedList>
      </Section>
    </>
  );
}

function Graph({ story }: { story: Story }) {
  return (
    <AnalysisView analysis={useAnalysis(story, "graph")}>
      {(result, revision) =>
        result.nodes.length ? (
          <Relationships story={story} result={result} revision={revision} />
        ) : (
          <EmptyState>Characters and their ties will appear here. Try: nessa -- bram</EmptyState>
        )
      }
    </AnalysisView>
  );
}

export default {
  panels: [{ id: "graph", title: "Graph", icon: Waypoints, View: Graph, wide: true }],
} satisfies Feature;
