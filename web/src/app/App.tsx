import { useLayoutEffect } from "preact/hooks";
import { identity } from "@/relay/http";
import { Dialogs } from "@/ui/Dialog";
import { Toasts } from "@/ui/toast";
import { runShortcut } from "./commands";
import { findLandingPage } from "./feature";
import { JoinForm } from "./JoinForm";
import { ErrorPage, Notice } from "./Notice";
import { StartPage } from "./StartPage";
import { StoryPage } from "./StoryPage";
import { currentSession, type StorySession } from "./session";

function SessionPage({ session }: { session: StorySession }) {
  const stage = session.stage.value;
  switch (stage.kind) {
    case "needsName":
      return <JoinForm name={stage.name} error={stage.error} onJoin={(name) => session.joinAs(name)} />;
    case "connecting":
      return (
        <Notice busy title="Opening the story…">
          {stage.unreachable && <p class="muted">The relay cannot be reached. Studio keeps trying.</p>}
        </Notice>
      );
    case "awaitingAdmission":
      return (
        <Notice busy title="Waiting for the host">
          <p class="muted">The host knows that you are here. The story opens as soon as you are admitted.</p>
        </Notice>
      );
    case "stopped":
      return <ErrorPage problem={stage.problem} retry={() => session.joinRoom()} />;
    case "open":
      return <StoryPage key={stage.story} story={stage.story} />;
  }
}

export function App() {
  useLayoutEffect(() => {
    const handleKeyDown = (event: KeyboardEvent) => runShortcut(event, currentSession.value?.story ?? null);
    addEventListener("keydown", handleKeyDown);
    return () => removeEventListener("keydown", handleKeyDown);
  }, []);
  if (!identity.value) {
    return (
      <Notice busy title="Reaching the relay…">
        <p class="muted">If this takes long, check that it is still running. Studio keeps trying.</p>
      </Notice>
    );
  }
  const session = currentSession.value;
  const HomePage = findLandingPage() ?? StartPage;
  return (
    <>
      {session ? <SessionPage session={session} /> : <HomePage />}
      <Dialogs />
      <Toasts />
    </>
  );
}
