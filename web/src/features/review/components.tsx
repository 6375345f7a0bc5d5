import { presentableDiff } from "@codemirror/merge";
import { h } from "preact";
import type { Writer } from "@/generated/protocol";
import { formatTime } from "@/ui/format";

const CONTEXT_LENGTH = 60;
/** For diffs computed during rendering. Beyond `scanLimit` the diff is coarser. */
export const FAST_DIFF_CONFIG = { scanLimit: 500 };

export function isAssistant({ kind }: Writer): boolean {
  return kind === "agent" || kind === "local" || kind === "mcp";
}

export function Byline({ writer, at }: { writer: Writer; at?: number }) {
  return (
    <span class="byline">
      <span class="dot" style={{ color: writer.color }} />
      <bdi class="clip">{writer.name}</bdi>
      {isAssistant(writer) && <span class="tag">assistant</span>}
      {at && <span class="muted unbroken">{formatTime(at)}</span>}
    </span>
  );
}

/** A word diff of the start of a change, as a button that reveals the change in the story. */
export function Excerpt({
  removed,
  added,
  onClick,
}: {
  removed: string;
  added: string;
  onClick: () => void;
}) {
  return (
    <button type="button" class="code-block excerpt" title="Show in the story" onClick={onClick}>
      <span>{diffWords(removed, added).map(({ kind, text }) => h(kind, null, text))}</span>
    </button>
  );
}

function diffWords(before: string, after: string): { kind: "span" | "del" | "ins"; text: string }[] {
  let offset = 0;
  const segments = presentableDiff(before, after, FAST_DIFF_CONFIG).flatMap(({ fromA, toA, fromB, toB }) => {
    const unchanged = before.slice(offset, fromA);
    const context = unchanged.length > CONTEXT_LENGTH ? `…${unchanged.slice(-CONTEXT_LENGTH)}` : unchanged;
    offset = toA;
    return [
      { kind: "span", text: context },
      { kind: "del", text: before.slice(fromA, toA) },
      { kind: "ins", text: after.slice(fromB, toB) },
    ] as const;
  });
  return [...segments, { kind: "span", text: before.slice(offset) } as const].filter(({ text }) => text);
}
