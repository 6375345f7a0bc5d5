import { ChartGantt } from "lucide-preact";
import { Fragment } from "preact";
import { useState } from "preact/hooks";
import type { StorySegment, TimelineResult, TimelineRow } from "@/generated/engine";
import { AnalysisView } from "@/panels/components";
import { useHighlight } from "@/panels/highlight";
import { EmptyState, type Feature, type Revision, type Story, useAnalysis } from "@/studio";
import "./timeline.css";

const MARK_LABELS = { builds: "builds", "in-flight": "is set up", confirmed: "is confirmed" };

/** A selected cell or, without `column`, a whole row. */
interface CellSelection {
  name: string;
  column?: number;
}

interface RowProps {
  row: TimelineRow;
  columns: StorySegment[];
  selection?: CellSelection;
  onSelect: (choice: CellSelection) => void;
}

function Row({ row: { name, marks, owed }, columns, selection, onSelect }: RowProps) {
  const first = marks[0]?.column ?? 0;
  const last = marks.at(-1)?.column ?? 0;
  const end = owed ? columns.length : last;
  const getConnectorClass = (column: number) =>
    first === end || column < first || column > end
      ? undefined
      : `${owed && column >= last ? "owed" : "through"} ${column === first ? "first" : column === end ? "last" : ""}`;
  const isPressed = (column?: number) => selection?.name === name && selection.column === column;
  return (
    <tr>
      <th scope="row">
        <button
          type="button"
          class="clip"
          title={name}
          aria-pressed={isPressed()}
          onClick={() => onSelect({ name })}
        >
          {name}
        </button>
      </th>
      {columns.map((scene, column) => {
        const mark = marks.find((candidate) => candidate.column === column);
        const label = mark && `${name} ${MARK_LABELS[mark.kind]} in ${scene.name}`;
        return (
          <td key={column} class={getConnectorClass(column)}>
            {mark && (
              <button
                type="button"
                aria-label={label}
                title={label}
                aria-pressed={isPressed(column)}
                onClick={() => onSelect({ name, column })}
              >
                <span class={`moment ${mark.kind}`} />
              </button>
            )}
          </td>
        );
      })}
    </tr>
  );
}

function Chart({ story, result, revision }: { story: Story; result: TimelineResult; revision: Revision }) {
  const [selection, setSelection] = useState<CellSelection>();
  const marks = result.rows.find(({ name }) => name === selection?.name)?.marks ?? [];
  const spans = marks
    .filter(({ column }) => column === (selection?.column ?? column))
    .flatMap((mark) => mark.spans);
  const scene = result.columns[selection?.column ?? 0]?.line ?? 0;
  // Scroll to the selected scene, even if the mark also has spans on earlier lines.
  useHighlight(
    story,
    revision,
    spans.sort((one, other) => Number(one.line < scene) - Number(other.line < scene)),
    selection,
  );
  return (
    <>
      <div class="row timeline-key">
        {Object.entries(MARK_LABELS).map(([kind, label]) => (
          <Fragment key={kind}>
            <span class={`moment ${kind}`} />
            <small class="muted">{label}</small>
          </Fragment>
        ))}
      </div>
      <div class="timeline">
        <table aria-label="Tropes across scenes">
          <thead>
            <tr>
              <th scope="col" aria-label="Trope" />
              {result.columns.map(({ name, line }, index) => (
                <th key={index} scope="col">
                  <button
                    type="button"
                    class="clip"
                    title={name}
                    onClick={() => story.revealRange(revision.locate({ line }))}
                  >
                    {name}
                  </button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {result.rows.map((row) => (
              <Row
                key={row.name}
                row={row}
                columns={result.columns}
                selection={selection}
                onSelect={setSelection}
              />
            ))}
          </tbody>
        </table>
      </div>
    </>
  );
}

function Timeline({ story }: { story: Story }) {
  return (
    <AnalysisView analysis={useAnalysis(story, "timeline")}>
      {(result, revision) =>
        result.rows.length ? (
          <Chart story={story} result={result} revision={revision} />
        ) : (
          <EmptyState>
            Once a trope is set up or confirmed, its course through the scenes appears here.
          </EmptyState>
        )
      }
    </AnalysisView>
  );
}

export default {
  panels: [{ id: "timeline", title: "Timeline", icon: ChartGantt, View: Timeline, wide: true }],
} satisfies Feature;
