/** Proposals, drawn in the text that they would change. */
import { presentableDiff } from "@codemirror/merge";
import type { Range } from "@codemirror/state";
import { Decoration, type EditorView, WidgetType } from "@codemirror/view";
import { render } from "preact";
import type { Story } from "@/studio";
import { FAST_DIFF_CONFIG } from "./components";
import { createDecorationLayer } from "./layer";
import { ProposalCard } from "./ProposalCard";
import { getProposalState, type LocatedProposal } from "./proposals";

const removal = Decoration.mark({ tagName: "del", class: "cm-proposed" });
const resizeObservers = new WeakMap<HTMLElement, ResizeObserver>();

class InsertionWidget extends WidgetType {
  constructor(readonly text: string) {
    super();
  }

  override eq(other: InsertionWidget): boolean {
    return other.text === this.text;
  }

  override get lineBreaks(): number {
    return this.text.split("\n").length - 1;
  }

  toDOM(): HTMLElement {
    return Object.assign(document.createElement("ins"), { className: "cm-proposed", textContent: this.text });
  }
}

function LiveProposalCard({ story, id }: { story: Story; id: string }) {
  const located = getProposalState(story).locatedProposals.value.find(({ proposal }) => proposal.id === id);
  return located ? <ProposalCard story={story} located={located} /> : null;
}

class ProposalWidget extends WidgetType {
  constructor(
    readonly story: Story,
    readonly id: string,
  ) {
    super();
  }

  override eq(other: ProposalWidget): boolean {
    return other.id === this.id;
  }

  override get estimatedHeight(): number {
    return 150;
  }

  toDOM(view: EditorView): HTMLElement {
    const container = Object.assign(document.createElement("div"), { className: "cm-proposal" });
    render(<LiveProposalCard story={this.story} id={this.id} />, container);
    const observer = new ResizeObserver(() => view.requestMeasure());
    observer.observe(container);
    resizeObservers.set(container, observer);
    return container;
  }

  override destroy(container: HTMLElement): void {
    resizeObservers.get(container)?.disconnect();
    render(null, container);
  }
}

function diffWords(old: string, insert: string) {
  const appendedRange = { fromA: old.length, toA: old.length, fromB: old.length, toB: insert.length };
  return insert.startsWith(old) ? [appendedRange] : presentableDiff(old, insert, FAST_DIFF_CONFIG);
}

function buildDecorations(story: Story, { proposal, changes, stale }: LocatedProposal): Range<Decoration>[] {
  const marks = (stale ? [] : changes).flatMap(({ from, old, insert }) =>
    diffWords(old, insert).flatMap(({ fromA, toA, fromB, toB }) => {
      const addition = Decoration.widget({ widget: new InsertionWidget(insert.slice(fromB, toB)), side: 1 });
      return [
        ...(toA > fromA ? [removal.range(from + fromA, from + toA)] : []),
        ...(toB > fromB ? [addition.range(from + toA)] : []),
      ];
    }),
  );
  const card = Decoration.widget({ widget: new ProposalWidget(story, proposal.id), block: true, side: -1 });
  return [card.range(story.doc.lineAt((marks[0] ?? changes[0])?.from ?? 0).from), ...marks];
}

export const inlineProposals = createDecorationLayer((story) =>
  getProposalState(story).locatedProposals.value.flatMap((located) => buildDecorations(story, located)),
);
