/** The pending proposals of one story, with their current offsets and their story diffs. */
import { ChangeSet, type Text } from "@codemirror/state";
import { computed, signal } from "@preact/signals";
import type { Proposal } from "@/generated/protocol";
import { resolveSpan } from "@/story/spans";
import { memoizePerStory, type OffsetRange, type Story, showToast, toErrorInfo } from "@/studio";
import { DIFF_LANE, type DiffOutcome } from "./StoryDiff";
import { formatUngroupedCount, getThrottledText, watchTopic } from "./updates";

// An outdated diff is recomputed once typing has paused for this long, or longer if diffs are slow.
const DEBOUNCE_MS = 800;

export interface LocatedProposal {
  proposal: Proposal;
  changes: (OffsetRange & { old: string; insert: string })[];
  stale: boolean;
}

function locateProposal(story: Story, proposal: Proposal): LocatedProposal {
  const { doc } = story;
  const lacksFinalNewline = doc.line(doc.lines).length > 0;
  const changes = proposal.passages.map(({ span, old, new: text }) => ({
    ...resolveSpan(story, span),
    old,
    insert: !old && lacksFinalNewline && !text.startsWith("\n") ? `\n${text}` : text,
  }));
  return { proposal, changes, stale: changes.some(({ from, to, old }) => doc.sliceString(from, to) !== old) };
}

/** Computes the story diffs of the visible proposals, one at a time. */
function createDiffQueue(story: Story, getProposals: () => Proposal[]) {
  const diffs = signal<Record<string, DiffOutcome & { inputs: unknown }>>({});
  const visibleIds: string[] = [];
  let isProcessing = false;
  let isTyping = false;
  let lastDurationMs = 0;

  async function computeDiff(doc: Text, { changes }: LocatedProposal): Promise<DiffOutcome> {
    const after = ChangeSet.of(changes, doc.length).apply(doc);
    const texts = { before: doc.toString(), after: after.toString() };
    try {
      return { value: (await story.engine.call("diff", texts, { lane: DIFF_LANE })).result };
    } catch (error) {
      return { problem: toErrorInfo(error) };
    }
  }

  function findNextProposal(): LocatedProposal | undefined {
    const outdated = getProposals().filter(({ id }) => {
      const cached = diffs.peek()[id];
      return (
        visibleIds.includes(id) && (!cached || (!isTyping && cached.inputs !== story.engine.inputs.peek()))
      );
    });
    return outdated.map((proposal) => locateProposal(story, proposal)).find(({ stale }) => !stale);
  }

  async function processQueue(): Promise<void> {
    if (isProcessing) return;
    isProcessing = true;
    for (let located = findNextProposal(); located; located = findNextProposal()) {
      const inputs = story.engine.inputs.peek();
      const started = performance.now();
      const diff = await computeDiff(story.doc, located);
      lastDurationMs = performance.now() - started;
      const retained = Object.entries(diffs.peek()).filter(([id]) =>
        getProposals().some((proposal) => proposal.id === id),
      );
      diffs.value = { ...Object.fromEntries(retained), [located.proposal.id]: { ...diff, inputs } };
    }
    isProcessing = false;
  }

  story.addEffect(() => {
    void story.engine.inputs.value;
    isTyping = true;
    const timer = setTimeout(
      () => {
        isTyping = false;
        void processQueue();
      },
      Math.max(DEBOUNCE_MS, 2 * lastDurationMs),
    );
    return () => clearTimeout(timer);
  });

  /** Keeps the diff of proposal `id` up to date. Returns a cleanup function. */
  const watchDiff = (id: string) => {
    visibleIds.push(id);
    void processQueue();
    return () => void visibleIds.splice(visibleIds.indexOf(id), 1);
  };
  return { diffs, watchDiff };
}

export const getProposalState = memoizePerStory((story) => {
  const pendingProposals = signal<Proposal[] | null>(null);
  const text = getThrottledText(story);

  const loadProposals = async () => {
    const next = (await story.room.request("list_proposals")).proposals;
    const previous = pendingProposals.peek();
    const added = previous && next.findLast(({ id }) => previous.every((proposal) => proposal.id !== id));
    if (added) showToast(`${added.author.name} proposed a change`);
    pendingProposals.value = next;
  };
  story.addEffect(() => watchTopic(story, "proposals", loadProposals));

  const locatedProposals = computed(() => {
    void text.value;
    return (pendingProposals.value ?? []).map((proposal) => locateProposal(story, proposal));
  });

  async function decideProposals(ids: string[], decision: "accept" | "reject", note?: string): Promise<void> {
    const { stale, too_late } = await story.room.request("decide_proposals", { ids, decision, note });
    if (stale.length)
      showToast(`Not applied, since the text has changed: ${formatUngroupedCount(stale.length, "proposal")}`);
    if (too_late.length)
      showToast(`Already decided or withdrawn: ${formatUngroupedCount(too_late.length, "proposal")}`);
  }

  return {
    locatedProposals,
    decideProposals,
    ...createDiffQueue(story, () => pendingProposals.peek() ?? []),
  };
});
