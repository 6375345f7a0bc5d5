import { computed } from "@preact/signals";
import { ChartPie } from "lucide-preact";
import { Fragment } from "preact";
import type { CoverageResult } from "@/generated/engine";
import { AnalysisView, Code, PagedList, SourceLink } from "@/panels/components";
import {
  activePanel,
  createPreference,
  EmptyState,
  type Feature,
  Section,
  type Story,
  Switch,
  useAnalysis,
} from "@/studio";
import { formatCount } from "@/ui/format";
import { coverageGutter, STATUS_LABELS, watchCoverage } from "./gutter";
import "./coverage.css";

const isGutterPinned = createPreference<boolean>("coverage-gutter", false);
const isGutterVisible = computed(() => isGutterPinned.value || activePanel.value === "coverage");

function Score({ coverage, covered, facts, density }: CoverageResult) {
  return (
    <div class="stack card">
      <p class="coverage-score">
        <b>{Math.round(coverage)}%</b> covered
      </p>
      <div class="coverage-bar">
        <div style={{ width: `${coverage}%` }} />
      </div>
      <p class="muted">
        Rules use {covered.toLocaleString()} of your {formatCount(facts, "fact")}. Density is{" "}
        {density.toFixed(2)} tropes a fact.
      </p>
      <div class="row coverage-key">
        {Object.entries(STATUS_LABELS).map(([status, label]) => (
          <Fragment key={status}>
            <span class={`coverage-mark ${status}`} />
            <small class="muted">{label}</small>
          </Fragment>
        ))}
      </div>
      <Switch
        label="Keep it in the gutter"
        on={isGutterPinned.value}
        onChange={(on) => (isGutterPinned.value = on)}
      />
    </div>
  );
}

function Coverage({ story }: { story: Story }) {
  return (
    <AnalysisView analysis={useAnalysis(story, "coverage", { end_line: 0 })}>
      {(result, revision) =>
        result.facts ? (
          <>
            <Score {...result} />
            <Section title="Gaps">
              <small class="muted">
                {result.gap.length ? "No rule uses these: texture, or loose threads." : "Every fact is used."}
              </small>
              <PagedList items={result.gap} total={result.facts - result.covered}>
                {(gap) => (
                  <SourceLink story={story} revision={revision} to={gap}>
                    <Code text={gap.fact} />
                  </SourceLink>
                )}
              </PagedList>
            </Section>
          </>
        ) : (
          <EmptyState>The story states no facts yet. Give someone a tag.</EmptyState>
        )
      }
    </AnalysisView>
  );
}

export default {
  createEditorExtension: () => coverageGutter,
  onOpen: (story) => story.addEffect(() => (isGutterVisible.value ? watchCoverage(story) : undefined)),
  panels: [{ id: "coverage", title: "Coverage", icon: ChartPie, View: Coverage }],
} satisfies Feature;
