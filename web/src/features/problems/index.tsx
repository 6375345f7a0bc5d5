import { lintKeymap } from "@codemirror/lint";
import { keymap } from "@codemirror/view";
import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-preact";
import { togglePanel } from "@/app/SidePanel";
import type { Severity } from "@/generated/engine";
import { getValidation } from "@/story/validation";
import { Banner, Button, EmptyState, type Feature, Message, type Story } from "@/studio";
import { MAX_DIAGNOSTICS, sortBySeverity, watchDiagnostics } from "./diagnostics";
import "./problems.css";

const ICONS = { error: CircleAlert, warning: TriangleAlert, hint: Info };

function countDiagnostics(story: Story, severity: Severity): number {
  const diagnostics = getValidation(story).value.answer?.result.diagnostics ?? [];
  return diagnostics.filter((diagnostic) => diagnostic.severity === severity).length;
}

function Problems({ story }: { story: Story }) {
  const { answer, problem } = getValidation(story).value;
  if (!answer) return <EmptyState busy={!problem}>{problem?.message ?? "Reading the story…"}</EmptyState>;
  const diagnostics = sortBySeverity(answer.result);
  if (!diagnostics.length) return <EmptyState>No problems in this story.</EmptyState>;
  return (
    <ul class="list problems">
      {diagnostics.slice(0, MAX_DIAGNOSTICS).map((diagnostic, index) => {
        const Icon = ICONS[diagnostic.severity];
        return (
          <li key={index}>
            <button
              type="button"
              class="item"
              onClick={() => story.revealRange(answer.revision.locate(diagnostic))}
            >
              <Icon size={15} class={diagnostic.severity} role="img" aria-label={diagnostic.severity} />
              <span class="grow">
                <Message text={diagnostic.message} />
              </span>
              <small class="muted">Line {diagnostic.line}</small>
            </button>
          </li>
        );
      })}
      {diagnostics.length > MAX_DIAGNOSTICS && (
        <li class="empty">And {diagnostics.length - MAX_DIAGNOSTICS} more.</li>
      )}
    </ul>
  );
}

function formatSummary(story: Story): string {
  if (story.engine.status.value === "starting") return "Starting the engine…";
  const { answer, problem } = getValidation(story).value;
  if (problem) return "Not checked";
  if (!answer) return "Checking…";
  const counts = (["error", "warning"] as const).flatMap((severity) => {
    const count = countDiagnostics(story, severity);
    return count ? [`${count} ${severity}${count > 1 ? "s" : ""}`] : [];
  });
  return counts.join(", ") || "No problems";
}

function Summary({ story }: { story: Story }) {
  const text = formatSummary(story);
  const Icon = text === "No problems" ? CircleCheck : CircleAlert;
  return (
    <button type="button" class="problem-summary" onClick={() => togglePanel("problems")}>
      {text.endsWith("…") ? <span class="spinner" /> : <Icon size={13} />}
      {text}
    </button>
  );
}

function EngineErrorBanners({ story }: { story: Story }) {
  const { problem } = getValidation(story).value;
  const loadResult = story.engine.corpusLoad.value;
  const retryButton = (
    <Button small onClick={() => story.engine.invalidateInputs()}>
      Try again
    </Button>
  );
  return (
    <>
      {problem && story.room.online.value && (
        <Banner tone="warning" actions={retryButton}>
          The story could not be checked. {problem.message}
        </Banner>
      )}
      {loadResult && !loadResult.ok && (
        <Banner tone="warning">The corpus was not loaded. {loadResult.errors[0]?.message}</Banner>
      )}
    </>
  );
}

export default {
  onOpen: watchDiagnostics,
  createEditorExtension: () => keymap.of(lintKeymap.filter(({ key }) => key === "F8")),
  panels: [
    {
      id: "problems",
      title: "Problems",
      icon: CircleAlert,
      View: Problems,
      getBadgeCount: (story) => countDiagnostics(story, "error") + countDiagnostics(story, "warning"),
    },
  ],
  statusBar: [Summary],
  banners: [EngineErrorBanners],
} satisfies Feature;
