import { Check, MessageSquarePlus, RotateCcw, Trash2 } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { AddComment, Thread } from "@/generated/protocol";
import { getAvailableAgents } from "@/story/live";
import { Button, confirmAction, EmptyState, type OffsetRange, runWithErrorToast, type Story } from "@/studio";
import { Byline } from "./components";
import { canComment, getCommentState, getQuote, startThread } from "./threads";

interface ComposerProps {
  story: Story;
  target: Omit<AddComment, "text">;
  /** Given for a new thread, whose field takes the focus. */
  close?: () => void;
}

function Composer({ story, target, close }: ComposerProps) {
  const [text, setText] = useState("");
  const [sending, setSending] = useState(false);
  const field = useRef<HTMLTextAreaElement>(null);
  const submitLabel = close ? "Comment" : "Reply";
  // Focus synchronously, or the next keystroke would replace the selected text in the story.
  useLayoutEffect(() => close && field.current?.focus(), [target.span]);
  const submitComment = async () => {
    if (sending || !text.trim()) return;
    setSending(true);
    const thread = await runWithErrorToast(() =>
      story.room.request("add_comment", { ...target, text: text.trim() }),
    );
    setSending(false);
    if (!thread) return;
    setText("");
    getCommentState(story).selectedId.value = thread.id;
    close?.();
  };
  const insertMention = (name: string) => {
    setText(`${text.replace(/(^|\s)@\S*$/, "").trimEnd()} @${name} `.trimStart());
    field.current?.focus();
  };
  return (
    <div class="stack">
      <textarea
        ref={field}
        aria-label={submitLabel}
        placeholder={`${submitLabel}…`}
        rows={close || text ? 3 : 1}
        maxLength={4000}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submitComment()}
      />
      {(close || text) && (
        <div class="row">
          <Button small kind="primary" disabled={!text.trim()} onClick={submitComment}>
            {submitLabel}
          </Button>
          <Button small kind="quiet" onClick={close ?? (() => setText(""))}>
            Cancel
          </Button>
          {getAvailableAgents(story).map(({ id, name }) => (
            <Button
              key={id}
              small
              kind="quiet"
              label={`@${name}: send it this as a request`}
              onClick={() => insertMention(name)}
            >
              @{name}
            </Button>
          ))}
        </div>
      )}
    </div>
  );
}

function ThreadCard({ story, thread, from, to }: { story: Story; thread: Thread } & OffsetRange) {
  const { id, remarks, resolved } = thread;
  const quote = thread.quote || getQuote(story, { from, to });
  const { selectedId } = getCommentState(story);
  const card = useRef<HTMLLIElement>(null);
  const isCurrent = selectedId.value === id;
  useEffect(() => {
    if (isCurrent) card.current?.scrollIntoView({ block: "nearest" });
  }, [isCurrent]);
  const revealThread = () => {
    selectedId.value = id;
    story.revealRange({ from, to });
  };
  const confirmDelete = async () => {
    if (await confirmAction("Delete this thread?", "Its comments cannot be brought back.", "Delete")) {
      await story.room.request("delete_thread", { thread: id });
    }
  };
  const mayDelete = story.isHost || remarks.every(({ author }) => author.id === story.state.value.you.id);
  return (
    <li ref={card} class={isCurrent ? "card stack thread current" : "card stack thread"}>
      {quote && (
        <button type="button" class="code-block excerpt" title="Show in the story" onClick={revealThread}>
          {quote}
        </button>
      )}
      {from === to && <p class="muted">The text that this was about has been deleted.</p>}
      {remarks.map(({ author, at, text }) => (
        <div key={at}>
          <Byline writer={author} at={at} />
          <p class="user-text">{text}</p>
        </div>
      ))}
      {canComment(story) && !resolved && <Composer story={story} target={{ thread: id }} />}
      {canComment(story) && (
        <div class="row">
          <Button
            small
            icon={resolved ? RotateCcw : Check}
            onClick={() => story.room.request("resolve_thread", { thread: id, resolved: !resolved })}
          >
            {resolved ? "Reopen" : "Resolve"}
          </Button>
          {mayDelete && (
            <Button small kind="quiet" icon={Trash2} label="Delete the thread" onClick={confirmDelete} />
          )}
        </div>
      )}
    </li>
  );
}

export function Comments({ story }: { story: Story }) {
  const { locatedThreads, draft } = getCommentState(story);
  const renderCards = (resolved: boolean) =>
    locatedThreads.value
      .filter(({ thread }) => Boolean(thread.resolved) === resolved)
      .map((located) => <ThreadCard key={located.thread.id} story={story} {...located} />);
  const [open, resolved] = [renderCards(false), renderCards(true)];
  return (
    <div class="stack">
      {draft.value ? (
        <div class="card stack thread current">
          <p class="code-block excerpt">{draft.value.quote}</p>
          <Composer story={story} target={{ span: draft.value.span }} close={() => (draft.value = null)} />
        </div>
      ) : (
        canComment(story) && (
          <Button icon={MessageSquarePlus} onClick={() => startThread(story)}>
            Comment on the selection
          </Button>
        )
      )}
      {!open.length && !draft.value && <EmptyState>No open comments.</EmptyState>}
      <ul class="list stack" aria-label="Open threads">
        {open}
      </ul>
      {resolved.length > 0 && (
        <details class="resolved">
          <summary>Resolved ({resolved.length})</summary>
          <ul class="list stack" aria-label="Resolved threads">
            {resolved}
          </ul>
        </details>
      )}
    </div>
  );
}
