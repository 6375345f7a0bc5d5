/** Colours the text by author. The relay maps each Yjs client id to its author; clients are not trusted. */
import { type Extension, RangeSetBuilder, StateEffect } from "@codemirror/state";
import {
  Decoration,
  type DecorationSet,
  type EditorView,
  ViewPlugin,
  type ViewUpdate,
} from "@codemirror/view";
import { signal, untracked } from "@preact/signals";
import { X } from "lucide-preact";
import type { Writer } from "@/generated/protocol";
import { Button, createPreference, memoizePerStory, type Story } from "@/studio";
import { Byline } from "./components";
import { coalesceCalls, getThrottledText } from "./updates";

export const showAuthorColours = createPreference("authors", false);
const recolour = StateEffect.define();

/** Yields the text's ranges in order, each with the Yjs client id that inserted it. */
function* iterateTextRuns({ text }: Story) {
  let from = 0;
  for (let item = text._start; item; item = item.right) {
    if (item.deleted) continue;
    yield { client: item.id.client, from, to: from + item.length };
    from += item.length;
  }
}

export const getAuthorState = memoizePerStory((story) => {
  const byClient = signal(new Map<number, Writer>());
  const visibleAuthors = signal<Writer[]>([]);
  const text = getThrottledText(story);
  const loadAuthors = coalesceCalls(async () => {
    const { clients, writers } = await story.room.request("list_authors");
    const byId = new Map(writers.map((writer) => [writer.id, writer]));
    const entries = Object.entries(clients).map(
      ([client, id]) => [Number(client), byId.get(id) as Writer] as const,
    );
    if (entries.length !== byClient.peek().size) byClient.value = new Map(entries);
  });
  story.addEffect(() => {
    if (!showAuthorColours.value) return;
    void text.value;
    const clients = new Set<number>();
    for (const { client } of iterateTextRuns(story)) clients.add(client);
    const writers = [...clients].map((client) => byClient.value.get(client));
    visibleAuthors.value = [...new Set(writers)].flatMap((writer) =>
      writer && writer.kind !== "file" ? writer : [],
    );
    if (writers.includes(undefined) && story.room.online.value) loadAuthors();
  });
  story.addEffect(() => {
    void [showAuthorColours.value, byClient.value];
    untracked(() => story.view.dispatch({ effects: recolour.of(null) }));
  });
  return { byClient, visibleAuthors };
});

function buildDecorations(story: Story, { viewport }: EditorView): DecorationSet {
  const marks = new RangeSetBuilder<Decoration>();
  const runs: { writer: Writer; from: number; to: number }[] = [];
  for (const { client, from, to } of showAuthorColours.peek() ? iterateTextRuns(story) : []) {
    if (from >= viewport.to) break;
    const writer = to > viewport.from && getAuthorState(story).byClient.peek().get(client);
    const last = runs.at(-1);
    if (last && last.writer === writer && last.to === from) last.to = to;
    else if (writer && writer.kind !== "file") runs.push({ writer, from, to });
  }
  for (const { writer, from, to } of runs) {
    const attributes = { title: writer.name, style: `--person: ${writer.color}` };
    marks.add(from, Math.min(to, viewport.to), Decoration.mark({ class: "cm-authored", attributes }));
  }
  return marks.finish();
}

export function createAuthorColourExtension(story: Story): Extension {
  return ViewPlugin.define(
    () => ({
      decorations: Decoration.none,
      update({ view, docChanged, viewportChanged, transactions }: ViewUpdate) {
        const isRecolourRequested = transactions.some(({ effects }) =>
          effects.some((effect) => effect.is(recolour)),
        );
        if (isRecolourRequested || docChanged || viewportChanged)
          this.decorations = buildDecorations(story, view);
      },
    }),
    { decorations: (plugin) => plugin.decorations },
  );
}

export function AuthorLegend({ story }: { story: Story }) {
  if (!showAuthorColours.value) return null;
  return (
    <div class="author-legend">
      <ul class="list row grow" aria-label="Authors">
        {getAuthorState(story).visibleAuthors.value.map((writer) => (
          <li key={writer.id}>
            <Byline writer={writer} />
          </li>
        ))}
        <li class="muted">Plain text came from the file.</li>
      </ul>
      <Button
        small
        kind="quiet"
        icon={X}
        label="Hide authors"
        onClick={() => (showAuthorColours.value = false)}
      />
    </div>
  );
}
