import { useLayoutEffect, useState } from "preact/hooks";
import { confirmStoryErasure } from "@/app/EraseDialog";
import { type Command, downloadText, type Feature, identity, type Story } from "@/studio";
import { chooseFiles, listenForFileDrops, promptForNewStory, promptForRename } from "./actions";
import { EarlierStory } from "./EarlierStory";
import { renderEncodingErrorPage } from "./EncodingRequired";
import { renderErasedNotice } from "./ErasedNotice";
import { Stories } from "./Stories";
import "./files.css";

function DropZone() {
  const [dragging, setDragging] = useState(false);
  useLayoutEffect(() => listenForFileDrops(setDragging), []);
  return dragging ? <div class="drop-zone">Drop to add it to your stories</div> : null;
}

function getCommands(story: Story | null): Command[] {
  const isOwner = Boolean(identity.value?.account);
  const candidates = [
    story?.isHost && { title: "Rename…", run: () => promptForRename(story) },
    story && { title: "Download", run: () => downloadText(story.state.value.name, story.doc.toString()) },
    story?.isHost && { title: "Erase from the relay…", run: () => confirmStoryErasure(story) },
    isOwner && { title: "New story…", run: promptForNewStory },
    isOwner && { title: "Add a file…", run: chooseFiles },
    isOwner && story && { title: "All stories", run: () => location.assign("/") },
  ];
  return candidates.flatMap((command) => (command ? { ...command, menu: "story" } : []));
}

export default {
  getCommands,
  appBar: [DropZone],
  banners: [EarlierStory],
  startSections: [Stories],
  renderErrorPage: (problem, retry) => renderErasedNotice(problem) ?? renderEncodingErrorPage(problem, retry),
} satisfies Feature;
