import { unifiedMergeView } from "@codemirror/merge";
import { EditorView } from "@codemirror/view";
import { useLayoutEffect, useRef } from "preact/hooks";
import { createViewerExtensions } from "@/editor/setup";
import type { Comparison } from "@/generated/protocol";
import { EmptyState, Section, type Story, useAsyncValue } from "@/studio";
import { DIFF_LANE, StoryDiff } from "./StoryDiff";

/** After `timeout` milliseconds, the diff falls back to a coarser algorithm. */
export const DIFF_LIMITS = { timeout: 700 };

function TextDiff({ before, after }: Comparison) {
  const container = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const view = new EditorView({
      doc: after,
      parent: container.current ?? undefined,
      extensions: [
        createViewerExtensions("Changes to the text"),
        unifiedMergeView({
          original: before,
          mergeControls: false,
          collapseUnchanged: { margin: 2 },
          diffConfig: DIFF_LIMITS,
        }),
      ],
    });
    return () => view.destroy();
  }, [before, after]);
  return <div class="text-diff" ref={container} />;
}

function ComparisonSections({ story, texts }: { story: Story; texts: Comparison }) {
  const diff = useAsyncValue(
    async () => (await story.engine.call("diff", texts, { lane: DIFF_LANE })).result,
  );
  return (
    <>
      <Section title="Story">
        <StoryDiff {...diff} />
      </Section>
      <Section title="Text">
        <TextDiff {...texts} />
      </Section>
    </>
  );
}

/** Two texts, compared as stories and as text. */
export function Compare({ story, load }: { story: Story; load: () => Promise<Comparison> }) {
  const { value: texts, problem } = useAsyncValue(load);
  if (problem) return <p class="error">{problem.message}</p>;
  if (!texts) return <EmptyState busy>Comparing…</EmptyState>;
  return texts.before === texts.after ? (
    <EmptyState>The texts are the same.</EmptyState>
  ) : (
    <ComparisonSections story={story} texts={texts} />
  );
}
