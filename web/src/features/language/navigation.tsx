import type { Extension } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { signal } from "@preact/signals";
import { TextSearch } from "lucide-preact";
import type { ReferencesResult } from "@/generated/engine";
import { Code, PagedList } from "@/panels/components";
import { useHighlight } from "@/panels/highlight";
import { formatLocation, goToLocation, isStoryPath } from "@/panels/sources";
import { createNotPossibleError } from "@/relay/errors";
import {
  activePanel,
  type EngineAnswer,
  memoizePerStory,
  type Panel,
  runWithErrorToast,
  type Story,
} from "@/studio";
import { formatCount } from "@/ui/format";
import { callAtOffset, lookUpSymbol } from "./engineCalls";

const getReferencesAnswer = memoizePerStory(() => signal<EngineAnswer<ReferencesResult> | null>(null));

export async function goToDefinition(story: Story, offset?: number): Promise<void> {
  const { result, revision } = await lookUpSymbol(story, offset);
  const [definition] = result.definitions;
  if (!definition) throw createNotPossibleError(`Nothing declares ${result.name}.`);
  await goToLocation(story, revision, definition);
}

export function createDefinitionClickHandler(story: Story): Extension {
  return [
    EditorView.clickAddsSelectionRange.of((event) => event.altKey),
    EditorView.domEventHandlers({
      click(event, view) {
        const offset = view.posAtCoords(event);
        if (offset !== null && (event.ctrlKey || event.metaKey))
          void runWithErrorToast(() => goToDefinition(story, offset));
      },
    }),
  ];
}

export async function findReferences(story: Story): Promise<void> {
  getReferencesAnswer(story).value = await callAtOffset(story, "references", story.selection.peek().from);
  activePanel.value = referencesPanel.id;
}

function References({ story }: { story: Story }) {
  const { result, revision } = getReferencesAnswer(story).value as EngineAnswer<ReferencesResult>;
  const storyReferences = result.references.filter(({ path }) => isStoryPath(story, path));
  useHighlight(story, revision, storyReferences);
  return (
    <div class="stack">
      <p role="status">
        <b>{result.name}</b> occurs {formatCount(result.count, "time")}.
      </p>
      <PagedList items={result.references} total={result.count}>
        {(reference) => (
          <button
            type="button"
            class="item"
            onClick={() =>
              isStoryPath(story, reference.path)
                ? story.revealRange(revision.locate(reference))
                : runWithErrorToast(() => goToLocation(story, revision, reference))
            }
          >
            <span class="grow">
              <Code text={reference.text} />
            </span>
            <small class="muted unbroken">{formatLocation(story, reference)}</small>
          </button>
        )}
      </PagedList>
    </div>
  );
}

export const referencesPanel: Panel = {
  id: "references",
  title: "References",
  icon: TextSearch,
  View: References,
  isAvailable: (story) => activePanel.value === "references" && !!getReferencesAnswer(story).value,
};
