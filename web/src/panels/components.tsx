/** Components that the analysis panels share. */
import { highlightCode } from "@lezer/highlight";
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Revision, TextRange } from "@/editor/positions";
import { highlighter, tropeLang } from "@/editor/syntax";
import type { Analysis } from "@/story/analysis";
import type { Story } from "@/story/story";
import { Banner } from "@/ui/Banner";
import { Button } from "@/ui/Button";
import { EmptyState } from "@/ui/components";

const INITIAL_ROW_COUNT = 120;

/** TropeLang in the editor's colours. */
export function Code({ text }: { text: string }) {
  const parts = useMemo(() => {
    const nodes: ComponentChildren[] = [];
    const addToken = (part: string, style: string) =>
      nodes.push(style ? <span class={style}>{part}</span> : part);
    highlightCode(text, tropeLang.parser.parse(text), highlighter, addToken, () => nodes.push("\n"));
    return nodes;
  }, [text]);
  return <code class="trl">{parts}</code>;
}

interface AnalysisViewProps<Result> {
  analysis: Analysis<Result>;
  children: (result: Result, revision: Revision) => ComponentChildren;
}

/** Renders the latest answer through `children`, or else a loading or error message. */
export function AnalysisView<Result>({ analysis: { answer, problem }, children }: AnalysisViewProps<Result>) {
  if (!answer) return <EmptyState busy={!problem}>{problem?.message ?? "Reading the story…"}</EmptyState>;
  return (
    <>
      {problem && <Banner tone="warning">This is out of date. {problem.message}</Banner>}
      {children(answer.result, answer.revision)}
    </>
  );
}

interface PagedListProps<Item> {
  items: Item[];
  /** The total count, if the engine truncated `items`. */
  total?: number;
  children: (item: Item, index: number) => ComponentChildren;
}

/** A list that renders more rows on request, because a long list would slow down typing. */
export function PagedList<Item>({ items, total = items.length, children }: PagedListProps<Item>) {
  const [visibleCount, setVisibleCount] = useState(INITIAL_ROW_COUNT);
  return (
    <ul class="list rows">
      {items.slice(0, visibleCount).map((item, index) => (
        <li key={index}>{children(item, index)}</li>
      ))}
      {items.length > visibleCount ? (
        <li class="empty">
          <Button small onClick={() => setVisibleCount(visibleCount * 2)}>
            Show more
          </Button>
        </li>
      ) : (
        total > items.length && <li class="empty">And {(total - items.length).toLocaleString()} more.</li>
      )}
    </ul>
  );
}

interface SourceLinkProps {
  story: Story;
  revision: Revision;
  to: TextRange;
  children: ComponentChildren;
}

/** A row that reveals the range `to` in the editor. */
export function SourceLink({ story, revision, to, children }: SourceLinkProps) {
  return (
    <button type="button" class="item" onClick={() => story.revealRange(revision.locate(to))}>
      <span class="grow">{children}</span>
      <small class="muted unbroken">Line {to.line}</small>
    </button>
  );
}

export function FilterInput(props: { label: string; value: string; onChange: (value: string) => void }) {
  return (
    <input
      type="search"
      class="filter"
      aria-label={props.label}
      placeholder={props.label}
      value={props.value}
      onInput={(event) => props.onChange(event.currentTarget.value)}
    />
  );
}
