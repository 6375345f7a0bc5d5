import { useState } from "preact/hooks";
import type { OwedPayoff, PlayLine } from "@/generated/engine";
import { Code } from "@/panels/components";
import { formatLocation, goToLocation } from "@/panels/sources";
import { Button, type Revision, runWithErrorToast, type Story } from "@/studio";

const INITIAL_LINE_COUNT = 150;

/** Returns the name of the scene that contains `line`, or null if there is none. */
function getSceneName(line?: PlayLine): string | null {
  return !line || line.at === "start" || line.at.startsWith("line ") ? null : (line.at.split(".")[0] ?? null);
}

function LineContent({ line }: { line: PlayLine }) {
  if (line.kind === "fact" || line.kind === "event") return <Code text={line.text} />;
  return (
    <>
      {line.speaker && <b>{line.speaker} </b>}
      {line.cue && <span class="muted">({line.cue}) </span>}
      {line.kind === "rule" ? `Rule ${line.text}` : line.text}
    </>
  );
}

interface Props {
  story: Story;
  revision: Revision;
  lines: PlayLine[];
  showMechanics: boolean;
}

/** The latest lines of a playthrough. Each links to its source location. */
export function Transcript({ story, revision, lines, showMechanics }: Props) {
  const [maxLineCount, setMaxLineCount] = useState(INITIAL_LINE_COUNT);
  const filteredLines = showMechanics
    ? lines
    : lines.filter(({ kind }) => kind !== "fact" && kind !== "rule");
  const skippedCount = Math.max(0, filteredLines.length - maxLineCount);
  return (
    <div class="transcript" role="log" aria-label="Playthrough">
      {skippedCount > 0 && (
        <Button small onClick={() => setMaxLineCount(maxLineCount * 2)}>
          Show earlier
        </Button>
      )}
      {filteredLines.slice(skippedCount).map((line, index, visibleLines) => (
        <div key={skippedCount + index}>
          {getSceneName(line) && getSceneName(line) !== getSceneName(visibleLines[index - 1]) && (
            <h2>{getSceneName(line)}</h2>
          )}
          <button
            type="button"
            class="item"
            data-kind={line.kind}
            data-style={line.style}
            title={formatLocation(story, line)}
            onClick={() => runWithErrorToast(() => goToLocation(story, revision, line))}
          >
            <span class="grow">
              <LineContent line={line} />
              {showMechanics && line.facts?.map((fact) => <Code key={fact} text={fact} />)}
            </span>
          </button>
        </div>
      ))}
    </div>
  );
}

export function PendingPayoff({ payoff }: { payoff: OwedPayoff }) {
  return (
    <>
      <b>{payoff.trope}</b> ({Object.values(payoff.bindings).join(", ")}), set up at {payoff.at}
    </>
  );
}
