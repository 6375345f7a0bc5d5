import { Check, MessageSquareX, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { Button, promptForText, type Story } from "@/studio";
import { Byline } from "./components";
import { getProposalState, type LocatedProposal } from "./proposals";
import { StoryDiff } from "./StoryDiff";

interface Props {
  story: Story;
  located: LocatedProposal;
  children?: ComponentChildren;
}

export function ProposalCard({ story, located: { proposal, changes, stale }, children }: Props) {
  const { id, author, at, reason } = proposal;
  const { diffs, watchDiff, decideProposals } = getProposalState(story);
  useEffect(() => watchDiff(id), [id]);
  const rejectWithNote = () =>
    promptForText({
      title: "Reject with a note",
      label: `What should ${author.name} know?`,
      confirmLabel: "Reject",
      submit: (note) => decideProposals([id], "reject", note),
    });
  return (
    <article class="card stack proposal" aria-label={`Proposal by ${author.name}`}>
      <div class="row">
        <Byline writer={author} at={at} />
        {changes.length > 1 && <span class="tag accent">changes {changes.length} places</span>}
        {stale && <span class="tag warning">stale</span>}
      </div>
      {reason && <p class="user-text">{reason}</p>}
      {children}
      {stale ? (
        <p class="muted">Its text has changed since, so it cannot be accepted.</p>
      ) : (
        <StoryDiff {...diffs.value[id]} />
      )}
      {story.canWrite.value && (
        <div class="row">
          <Button
            small
            kind="primary"
            icon={Check}
            disabled={stale}
            onClick={() => decideProposals([id], "accept")}
          >
            Accept
          </Button>
          <Button small icon={X} onClick={() => decideProposals([id], "reject")}>
            Reject
          </Button>
          <Button
            small
            kind="quiet"
            icon={MessageSquareX}
            label="Reject with a note"
            onClick={rejectWithNote}
          />
        </div>
      )}
    </article>
  );
}
