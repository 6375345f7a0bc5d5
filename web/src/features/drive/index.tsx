import { FolderOpen } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { StartPage } from "@/app/StartPage";
import type { ErrorInfo, FileEntry, NewDriveFile } from "@/generated/protocol";
import {
  buildStoryUrl,
  type Command,
  callApi,
  type Feature,
  identity,
  Notice,
  parseStoryTarget,
  promptForText,
  RecoveredTextBanners,
  type Story,
  type StoryView,
} from "@/studio";
import { LiveRequestBanner, TakeOverBanner, watchLiveRequests } from "./banners";
import { DriveLandingPage } from "./DriveLandingPage";
import { buildPickerUrl, getPageUrl, signOut } from "./google";
import { AuthErrorBanner, SignIn } from "./SignIn";
import "./drive.css";

const isDriveMode = () => identity.value?.mode === "drive";

function restrictToDriveMode(View: StoryView): StoryView {
  return ({ story }) => (isDriveMode() ? <View story={story} /> : null);
}

/** `directoryId` comes from the New menu in Google Drive. */
function promptForNewStory(directoryId: string): Promise<void> {
  const createStory = async (name: string) => {
    const created = await callApi<FileEntry>("POST", "/api/drive/files", {
      name,
      folder: directoryId,
    } satisfies NewDriveFile);
    location.assign(buildStoryUrl(created.file));
  };
  return promptForText({ title: "New story", label: "Name", confirmLabel: "Create", submit: createStory });
}

function DriveStartSection() {
  useEffect(() => {
    const directoryId = getPageUrl().searchParams.get("folder");
    if (directoryId && isDriveMode()) void promptForNewStory(directoryId);
  }, []);
  if (!isDriveMode()) return null;
  return (
    <>
      <AuthErrorBanner />
      <div class="row">
        <a class="button" href={buildPickerUrl()}>
          <FolderOpen size={16} />
          Open from Google Drive
        </a>
      </div>
    </>
  );
}

function DriveHomePage() {
  if (!identity.value?.account) return <SignIn />;
  const target = parseStoryTarget(getPageUrl());
  if (!target) return <StartPage />;
  return <DriveLandingPage file={target.invite ?? target.file ?? ""} isInvited={Boolean(target.invite)} />;
}

function renderErrorPage(problem: ErrorInfo) {
  if (!isDriveMode()) return null;
  if (problem.code === "unauthorized") return <SignIn expired />;
  if (!["ended", "no_session", "host_only"].includes(problem.code)) return null;
  return (
    <Notice title={problem.code === "host_only" ? "Someone else hosts this story" : "The session has ended"}>
      <RecoveredTextBanners />
      <div class="row">
        <a class="button primary" href={getPageUrl().href}>
          Back to the story
        </a>
      </div>
    </Notice>
  );
}

function getCommands(story: Story | null): Command[] {
  if (!isDriveMode() || !identity.value?.account) return [];
  return [
    { title: "Open from Google Drive…", menu: "story", run: () => location.assign(buildPickerUrl()) },
    { title: "Sign out", menu: "account", run: () => signOut(story) },
  ];
}

export default {
  getLandingPage: () => (isDriveMode() ? DriveHomePage : null),
  renderErrorPage,
  getCommands,
  onOpen: (story) => (isDriveMode() && story.isHost ? watchLiveRequests(story) : undefined),
  startSections: [DriveStartSection],
  banners: [LiveRequestBanner, restrictToDriveMode(TakeOverBanner)],
} satisfies Feature;
