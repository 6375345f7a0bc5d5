import { type Extension, StateEffect, StateField } from "@codemirror/state";
import { type EditorView, hoverTooltip, keymap, showTooltip, type Tooltip } from "@codemirror/view";
import { render } from "preact";
import type { SymbolInfo } from "@/generated/engine";
import { Code } from "@/panels/components";
import { formatLocation, goToLocation } from "@/panels/sources";
import { createNotPossibleError } from "@/relay/errors";
import { type Revision, runWithErrorToast, type Story } from "@/studio";
import { callAtOffset } from "./engineCalls";

const MAX_DEFINITIONS = 3;
const MAX_NAMES = 6;

function Names({ label, names }: { label: string; names: string[] }) {
  if (!names.length) return null;
  const more = names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : "";
  return (
    <p>
      <span class="muted">{label}</span> {names.slice(0, MAX_NAMES).join(", ") + more}
    </p>
  );
}

function SymbolCard({ story, meaning, revision }: { story: Story; meaning: SymbolInfo; revision: Revision }) {
  return (
    <>
      <p class="row">
        <b class="grow">{meaning.name}</b>
        <span class="tag">{meaning.kind}</span>
      </p>
      {meaning.note && <p>{meaning.note}</p>}
      {meaning.definitions.slice(0, MAX_DEFINITIONS).map((definition, index) => (
        <div key={index} class="definition">
          {definition.comment && <p>{definition.comment}</p>}
          <Code text={definition.source.split("\n", 4).join("\n")} />
          <button
            type="button"
            class="link"
            onClick={() => runWithErrorToast(() => goToLocation(story, revision, definition))}
          >
            {formatLocation(story, definition)}
          </button>
        </div>
      ))}
      <Names label="Implies" names={meaning.implies} />
      <Names label="Read by" names={meaning.used_by} />
    </>
  );
}

async function buildTooltip(story: Story, offset: number): Promise<Tooltip | null> {
  const answer = await callAtOffset(story, "lookup", offset);
  const { meaning } = answer.result;
  if (!meaning) return null;
  const { from, to } = answer.revision.locate(meaning);
  const createView = () => {
    const dom = Object.assign(document.createElement("div"), { className: "meaning", role: "status" });
    render(<SymbolCard story={story} meaning={meaning} revision={answer.revision} />, dom);
    return { dom, destroy: () => render(null, dom) };
  };
  return { pos: from, end: to, above: true, create: createView };
}

const setPinnedTooltip = StateEffect.define<Tooltip | null>();

/** The tooltip opened from the keyboard. It stays until the cursor moves. */
const pinnedTooltip = StateField.define<Tooltip | null>({
  create: () => null,
  update(tooltip, { effects, docChanged, selection }) {
    const setEffect = effects.find((effect) => effect.is(setPinnedTooltip));
    return setEffect ? setEffect.value : docChanged || selection ? null : tooltip;
  },
  provide: (field) => showTooltip.from(field),
});

function dismissTooltip(view: EditorView): boolean {
  if (!view.state.field(pinnedTooltip)) return false;
  view.dispatch({ effects: setPinnedTooltip.of(null) });
  return true;
}

export function createHoverExtension(story: Story): Extension {
  const getHoverTooltip = ({ state }: EditorView, offset: number, side: number) => {
    if (story.engine.status.peek() !== "ready") return null;
    // The pointer is on the character before the offset.
    const isBeforeOffset = side < 0 && offset > state.doc.lineAt(offset).from;
    return buildTooltip(story, offset - Number(isBeforeOffset)).catch(() => null);
  };
  return [
    hoverTooltip(getHoverTooltip, { hideOnChange: true, hoverTime: 400 }),
    pinnedTooltip,
    keymap.of([{ key: "Escape", run: dismissTooltip }]),
  ];
}

export async function showTooltipAtCursor(story: Story): Promise<void> {
  const tooltip = await buildTooltip(story, story.selection.peek().from);
  if (!tooltip) throw createNotPossibleError("There is nothing to explain at the cursor.");
  story.view.focus();
  story.view.dispatch({ effects: setPinnedTooltip.of(tooltip), scrollIntoView: true });
}
