import type { DriveFileAccess } from "@/generated/protocol";
import { buildStoryUrl, callApi, type Story } from "@/studio";

/** Returns the page's URL without the error parameter of an earlier redirect from Google. */
export function getPageUrl(): URL {
  const url = new URL(location.href);
  url.searchParams.delete("trouble");
  return url;
}

function buildAuthUrl(endpoint: "sign-in" | "pick", returnUrl: URL, extraParams = {}): string {
  return `/auth/${endpoint}?${new URLSearchParams({ next: returnUrl.pathname + returnUrl.search, ...extraParams })}`;
}

export function buildSignInUrl(): string {
  return buildAuthUrl("sign-in", getPageUrl());
}

/** With `file`, the Picker shows only that file and returns to this page. Otherwise it opens the picked file. */
export function buildPickerUrl(file?: string): string {
  return file ? buildAuthUrl("pick", getPageUrl(), { file }) : "/auth/pick";
}

export async function signOut(story: Story | null): Promise<void> {
  // Save while the token is still valid. If saving fails, the relay still stores the text.
  if (story?.isHost) await story.room.request("save").catch(() => {});
  await callApi("POST", "/api/drive/sign-out");
  location.assign("/");
}

export function callDriveApi(action: "visit" | "ask" | "take-over", file: string): Promise<DriveFileAccess> {
  return callApi("POST", `/api/drive/${action}`, { file });
}

export async function takeOverHosting(file: string): Promise<void> {
  location.assign(buildStoryUrl((await callDriveApi("take-over", file)).file));
}
