import type { DiffResult, FactChange, TropeChangeKind } from "@/generated/engine";
import type { ErrorInfo } from "@/generated/protocol";
import { formatUngroupedCount } from "./updates";

export interface DiffOutcome {
  value?: DiffResult;
  problem?: ErrorInfo;
}

/** A separate scheduler lane, so that diffs alternate with this tab's other calls and with guests' calls. */
export const DIFF_LANE = Symbol("story diffs");

const MAX_LISTED_ERRORS = 5;
const TONES: Record<TropeChangeKind, string> = {
  unpaid: "danger",
  lost: "warning",
  paid_off: "success",
  gained: "success",
  set_up: "accent",
};
const SIGNS: Record<FactChange["change"], string> = {
  added: "+",
  removed: "−",
  ended: "now ends:",
  prolonged: "now lasts:",
};

function Facts({ facts, counts }: DiffResult) {
  return (
    <details>
      <summary>{formatUngroupedCount(counts.facts, "fact")} changed</summary>
      <ul class="list facts">
        {facts.map(({ fact, change, derived }) => (
          <li key={fact} class={change}>
            {SIGNS[change]} {fact} {derived && <i>derived</i>}
          </li>
        ))}
        {counts.facts > facts.length && <li>and {counts.facts - facts.length} more</li>}
      </ul>
    </details>
  );
}

function listFindings({ errors_added, renamed, tropes, counts, coverage, unread_imports }: DiffResult) {
  const omittedErrorCount = counts.errors_added - MAX_LISTED_ERRORS;
  const rows: ([tone: string, text: string] | false)[] = [
    ...errors_added
      .slice(0, MAX_LISTED_ERRORS)
      .map(({ line, message }): [string, string] => ["danger", `New error at line ${line}: ${message}`]),
    omittedErrorCount > 0 && ["danger", formatUngroupedCount(omittedErrorCount, "more new error")],
    counts.errors_fixed > 0 && ["success", `Fixes ${formatUngroupedCount(counts.errors_fixed, "error")}`],
    ...renamed.map((name): [string, string] => ["accent", `Renames ${name.old} to ${name.new}`]),
    ...tropes.map(({ change, summary }): [string, string] => [TONES[change], summary]),
    coverage.change !== 0 && ["muted", `Coverage ${coverage.before}% → ${coverage.after}%`],
    unread_imports.length > 0 && ["warning", `Leaves out new imports: ${unread_imports.join(", ")}`],
  ];
  return rows.filter((row) => row !== false);
}

/** Lists a change's effects on the story's errors, tropes, coverage and facts. */
export function StoryDiff({ value, problem }: DiffOutcome) {
  if (problem) return <p class="story-diff muted">Its effect on the story is unknown: {problem.message}</p>;
  if (!value) return <p class="story-diff muted">Working out what this does to the story…</p>;
  const rows = listFindings(value);
  return (
    <div class="story-diff">
      {rows.length > 0 && (
        <ul class="list" aria-label="Effect on the story">
          {rows.map(([tone, text]) => (
            <li key={text} class="finding" style={{ "--tone": `var(--${tone})` }}>
              {text}
            </li>
          ))}
        </ul>
      )}
      {value.counts.facts > 0 && <Facts {...value} />}
      {!rows.length && !value.counts.facts && <p class="muted">{value.summary}</p>}
    </div>
  );
}
