import type { ComponentChildren } from "preact";
import type { ErrorInfo } from "@/generated/protocol";
import { identity } from "@/relay/http";
import { Button } from "@/ui/Button";
import { Message } from "@/ui/Message";
import { AppBar } from "./AppBar";
import { features } from "./feature";
import { RecoveredTextBanners } from "./RecoveredTexts";

/** A page with a single card, for a message or a form. */
export function Notice({
  title,
  busy,
  children,
}: {
  title: string;
  busy?: boolean;
  children?: ComponentChildren;
}) {
  return (
    <>
      <AppBar />
      <main class="notice">
        <div class="card stack" aria-live="polite">
          {busy && <span class="spinner" />}
          <h1>{title}</h1>
          {children}
        </div>
      </main>
    </>
  );
}

const ERROR_TITLES: Record<string, string> = {
  unauthorized: "This is someone's writing room",
  bad_invite: "This link does not work",
  no_session: "The story is not live",
  ended: "The session has ended",
  removed: "You were removed",
  declined: "The host declined",
  revoked: "Your access was withdrawn",
  room_full: "The session is full",
  open_elsewhere: "The story is open in another relay",
  file_missing: "The story is not there",
};
const NON_RETRYABLE_CODES = ["removed", "declined", "revoked", "bad_invite"];

/** Explains why a page or a story cannot be opened. A feature may supply its own page for `problem`. */
export function ErrorPage({ problem, retry }: { problem: ErrorInfo; retry: () => void }) {
  const customPage = features.map((feature) => feature.renderErrorPage?.(problem, retry)).find(Boolean);
  if (customPage) return <>{customPage}</>;
  return (
    <Notice title={ERROR_TITLES[problem.code] ?? "This cannot be opened"}>
      <p>
        <Message text={problem.message} />
      </p>
      <RecoveredTextBanners />
      <div class="row">
        {!NON_RETRYABLE_CODES.includes(problem.code) && <Button onClick={retry}>Try again</Button>}
        {identity.value?.account && (
          <a class="button quiet" href="/">
            All stories
          </a>
        )}
      </div>
    </Notice>
  );
}
