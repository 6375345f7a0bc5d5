import { EditorView } from "@codemirror/view";
import { signal } from "@preact/signals";
import { getRemoteCursors } from "@/editor/cursors";
import { memoizePerStory, type Story } from "@/studio";

/** The id of the participant whose cursor the editor keeps in view. */
export const getFollowedId = memoizePerStory(() => signal<string | null>(null));

export function toggleFollow(story: Story, id: string | null): void {
  getFollowedId(story).value = getFollowedId(story).value === id ? null : id;
}

/** Scrolls to the followed cursor until the user clicks, types or scrolls, or that participant leaves. */
export function trackFollowedCursor(story: Story): void {
  const { view, awareness } = story;
  story.addEffect(() => {
    const id = getFollowedId(story).value;
    if (!id) return;
    if (!story.state.value.participants.some((participant) => participant.id === id))
      return toggleFollow(story, null);
    let frame = 0;
    const scrollToCursor = () => {
      const cursors = getRemoteCursors(awareness, story.text).filter(({ user }) => user.id === id);
      const [latest] = cursors.sort((one, other) => other.movedAt - one.movedAt);
      if (latest) view.dispatch({ effects: EditorView.scrollIntoView(latest.head, { yMargin: 120 }) });
    };
    const scheduleScroll = () => {
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(scrollToCursor);
    };
    const controller = new AbortController();
    for (const type of ["pointerdown", "keydown", "wheel"]) {
      view.dom.addEventListener(type, () => toggleFollow(story, null), {
        signal: controller.signal,
        passive: true,
      });
    }
    awareness.on("change", scheduleScroll);
    const stopWatching = story.revision.subscribe(scheduleScroll);
    return () => {
      controller.abort();
      awareness.off("change", scheduleScroll);
      stopWatching();
      cancelAnimationFrame(frame);
    };
  });
}
