import { useEffect, useState } from "preact/hooks";
import { ErrorPage } from "@/app/Notice";
import type { DriveFileAccess, SavedText } from "@/generated/protocol";
import {
  AppBar,
  Banner,
  Button,
  buildStoryUrl,
  callApi,
  EmptyState,
  Notice,
  openStory,
  useAsyncValue,
} from "@/studio";
import { buildPickerUrl, buildSignInUrl, callDriveApi, takeOverHosting } from "./google";
import { AuthErrorBanner } from "./SignIn";

const POLL_INTERVAL_MS = 4000;
const PICKER_ATTEMPT_KEY = "troperoom.picker";

function openAsHost({ file }: DriveFileAccess): void {
  history.replaceState(null, "", buildStoryUrl(file));
  openStory({ file });
}

function joinAsGuest({ file }: DriveFileAccess): void {
  history.replaceState(null, "", `/join/${file}`);
  openStory({ invite: file });
}

/** Drive gives the same error for an unshared file and for one not yet picked, so try the Picker once. */
function PickerRedirect({ file }: { file: string }) {
  const [wasAttempted] = useState(() => sessionStorage.getItem(PICKER_ATTEMPT_KEY) === file);
  useEffect(() => {
    if (wasAttempted) return;
    sessionStorage.setItem(PICKER_ATTEMPT_KEY, file);
    location.assign(buildPickerUrl(file));
  }, []);
  if (!wasAttempted) return <Notice busy title="Opening Google's file picker…" />;
  return (
    <Notice title="Drive does not show you this file">
      <AuthErrorBanner />
      <p>If it is shared with you, pick it once so that Troperoom may see it. Otherwise ask its owner.</p>
      <div class="row">
        <a class="button primary" href={buildPickerUrl(file)}>
          Pick the file
        </a>
        <a class="button quiet" href={buildSignInUrl()}>
          Use another account
        </a>
      </div>
    </Notice>
  );
}

function HostStatusBanner({
  fileStatus,
  isRequested,
  requestLiveSession,
}: {
  fileStatus: DriveFileAccess;
  isRequested: boolean;
  requestLiveSession: () => unknown;
}) {
  const actions = (
    <>
      {fileStatus.live && (
        <Button small kind="primary" onClick={() => joinAsGuest(fileStatus)}>
          Join
        </Button>
      )}
      {!fileStatus.live && fileStatus.host_present && (
        <Button small kind="primary" disabled={isRequested} onClick={requestLiveSession}>
          {isRequested ? "Asked" : "Ask to go live"}
        </Button>
      )}
      {fileStatus.access === "edit" && !fileStatus.host_present && (
        <Button small onClick={() => takeOverHosting(fileStatus.file)}>
          Take over as host
        </Button>
      )}
    </>
  );
  const presentLabel = fileStatus.live ? "is live in this story" : "has this story open, but is not live";
  const state = fileStatus.host_present ? presentLabel : "hosts this story, and is away";
  return (
    <Banner actions={actions}>
      {fileStatus.host ? `${fileStatus.host} ${state}.` : "Nobody hosts this story yet."} Below is the text
      saved in Drive.
    </Banner>
  );
}

function SavedTextView({ file }: { file: string }) {
  const { value, problem } = useAsyncValue(() => callApi<SavedText>("POST", "/api/drive/text", { file }));
  if (problem) return <Banner tone="danger">{problem.message}</Banner>;
  if (!value) return <EmptyState busy>Reading the file…</EmptyState>;
  return (
    <section aria-label="Saved text" class="stack">
      <pre class="card saved-text">{value.text}</pre>
      <small class="muted">Revision {value.revision}</small>
    </section>
  );
}

/** Opens the story for its host, and joins the session for an invited guest. Anyone else sees the saved text. */
export function DriveLandingPage({ file, isInvited }: { file: string; isInvited: boolean }) {
  const { value: fileStatus, problem, reload } = useAsyncValue(() => callDriveApi("visit", file));
  const [isRequested, setRequested] = useState(false);
  const openAction = fileStatus?.hosting
    ? openAsHost
    : fileStatus?.live && (isInvited || isRequested)
      ? joinAsGuest
      : null;
  const isRejected = problem && !(fileStatus && problem.code.endsWith("unavailable"));
  useEffect(() => {
    if (!fileStatus || isRejected) return;
    if (openAction) return openAction(fileStatus);
    const timer = setInterval(() => document.hidden || reload(), POLL_INTERVAL_MS);
    return () => clearInterval(timer);
  }, [fileStatus, openAction, isRejected]);

  if (problem?.code === "not_picked") return <PickerRedirect file={file} />;
  if (isRejected) return <ErrorPage problem={problem} retry={reload} />;
  if (!fileStatus || openAction) return <Notice busy title="Opening the story…" />;
  const requestLiveSession = async () => {
    await callDriveApi("ask", file);
    setRequested(true);
  };
  return (
    <>
      <AppBar />
      <main class="start">
        <div>
          <h1>{fileStatus.name}</h1>
          <HostStatusBanner
            fileStatus={fileStatus}
            isRequested={isRequested}
            requestLiveSession={requestLiveSession}
          />
          <SavedTextView file={fileStatus.file} />
        </div>
      </main>
    </>
  );
}
