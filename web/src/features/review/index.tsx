import { GitPullRequestArrow, History as HistoryIcon, MessageSquare } from "lucide-preact";
import type { Command, Feature, Story } from "@/studio";
import { AuthorLegend, createAuthorColourExtension, getAuthorState, showAuthorColours } from "./authors";
import { Comments } from "./Comments";
import { History, promptForVersionName } from "./History";
import { inlineProposals } from "./inline";
import { getProposalState } from "./proposals";
import { RemovalBanner } from "./RemovalBanner";
import { Review } from "./Review";
import { canComment, commentMarks, createThreadClickHandler, getCommentState, startThread } from "./threads";
import "./review.css";

function getCommands(story: Story | null): Command[] {
  if (!story) return [];
  const comment: Command = {
    title: "Comment on the selection…",
    key: "Mod-Alt-m",
    run: () => startThread(story),
  };
  const name: Command = {
    title: "Name this version…",
    menu: "story",
    run: () => promptForVersionName(story),
  };
  const colour: Command = {
    title: showAuthorColours.value ? "Hide authors" : "Show authors",
    menu: "story",
    run: () => (showAuthorColours.value = !showAuthorColours.value),
  };
  return [colour, ...(canComment(story) ? [comment] : []), ...(story.isHost ? [name] : [])];
}

export default {
  createEditorExtension: (story) => [
    inlineProposals.extension,
    commentMarks.extension,
    createThreadClickHandler(story),
    createAuthorColourExtension(story),
  ],
  onOpen(story) {
    // Create the state here, outside any effect, so that it lasts as long as the story.
    for (const getState of [getProposalState, getCommentState, getAuthorState]) getState(story);
    inlineProposals.start(story);
    commentMarks.start(story);
  },
  getCommands,
  banners: [RemovalBanner, AuthorLegend],
  panels: [
    {
      id: "review",
      title: "Review",
      icon: GitPullRequestArrow,
      View: Review,
      getBadgeCount: (story) => getProposalState(story).locatedProposals.value.length,
    },
    {
      id: "comments",
      title: "Comments",
      icon: MessageSquare,
      View: Comments,
      getBadgeCount: (story) => getCommentState(story).unresolvedCount.value,
    },
    {
      id: "history",
      title: "History",
      icon: HistoryIcon,
      View: History,
      isAvailable: (story) => story.isHost,
    },
  ],
} satisfies Feature;
