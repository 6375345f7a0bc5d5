import { setDiagnostics } from "@codemirror/lint";
import { h, render } from "preact";
import { features } from "@/app/feature";
import { PRIORITY_LANE } from "@/engine/scheduler";
import type { ValidateResult } from "@/generated/engine";
import { getValidation } from "@/story/validation";
import { type Analysis, type EngineAnswer, Message, type Story, watchAnalysis } from "@/studio";

/** More diagnostics than this do not help the writer and slow down typing. The most severe are shown. */
export const MAX_DIAGNOSTICS = 500;
const SEVERITIES = ["error", "warning", "hint"];

export function sortBySeverity({ diagnostics }: ValidateResult) {
  return SEVERITIES.flatMap((severity) =>
    diagnostics.filter((diagnostic) => diagnostic.severity === severity),
  );
}

function renderMessageNode(text: string): Node {
  const container = document.createElement("span");
  render(h(Message, { text }), container);
  return container;
}

function underlineDiagnostics(story: Story, { result, revision }: EngineAnswer<ValidateResult>): void {
  const marks = sortBySeverity(result)
    .slice(0, MAX_DIAGNOSTICS)
    .map((diagnostic) => ({
      ...revision.locate(diagnostic),
      severity: diagnostic.severity,
      message: diagnostic.message,
      renderMessage: () => renderMessageNode(diagnostic.message),
      actions: features.flatMap(
        (feature) => feature.getDiagnosticActions?.(story, diagnostic, revision) ?? [],
      ),
    }));
  story.view.dispatch(setDiagnostics(story.view.state, marks));
}

export function watchDiagnostics(story: Story): () => void {
  const handleAnalysis = (analysis: Analysis<ValidateResult>) => {
    getValidation(story).value = analysis;
    if (analysis.answer && !analysis.problem) underlineDiagnostics(story, analysis.answer);
  };
  return watchAnalysis(story, "validate", handleAnalysis, { delay: 80, lane: PRIORITY_LANE });
}
