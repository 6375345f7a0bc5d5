import { FileChanges } from "@/panels/FileChanges";
import { Button, confirmAction, Section, type Story, Switch } from "@/studio";
import { Activity } from "./Activity";
import { showAuthorColours } from "./authors";
import { Excerpt } from "./components";
import { ProposalCard } from "./ProposalCard";
import { getProposalState, type LocatedProposal } from "./proposals";
import { formatUngroupedCount } from "./updates";

function ProposalListItem({ story, located }: { story: Story; located: LocatedProposal }) {
  const [first] = located.changes;
  if (!first) return null;
  const revealProposal = () => story.revealRange({ from: first.from, to: first.from });
  return (
    <ProposalCard story={story} located={located}>
      <Excerpt removed={first.old} added={first.insert} onClick={revealProposal} />
    </ProposalCard>
  );
}

function Proposals({ story }: { story: Story }) {
  const { locatedProposals, decideProposals } = getProposalState(story);
  // Only the rendered proposals: the user has not read one that arrives during the click.
  const ids = locatedProposals.value.map(({ proposal }) => proposal.id);
  const rejectAll = async () => {
    const question = `Reject ${formatUngroupedCount(ids.length, "proposal")}?`;
    if (await confirmAction(question, "They cannot be brought back.", "Reject all"))
      await decideProposals(ids, "reject");
  };
  const actions = ids.length > 1 && story.canWrite.value && (
    <>
      <Button small onClick={() => decideProposals(ids, "accept")}>
        Accept all
      </Button>
      <Button small kind="quiet" onClick={rejectAll}>
        Reject all
      </Button>
    </>
  );
  return (
    <Section title="Proposals" actions={actions}>
      {!ids.length && (
        <p class="muted">An agent that may only suggest leaves its changes here for you to decide.</p>
      )}
      {locatedProposals.value.map((located) => (
        <ProposalListItem key={located.proposal.id} story={story} located={located} />
      ))}
    </Section>
  );
}

export function Review({ story }: { story: Story }) {
  return (
    <div class="review">
      <Switch
        label="Colour the text by author"
        on={showAuthorColours.value}
        onChange={(on) => (showAuthorColours.value = on)}
      />
      <Proposals story={story} />
      <Activity story={story} />
      {story.isHost && <FileChanges />}
    </div>
  );
}
