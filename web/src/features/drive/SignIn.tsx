import { Banner, Notice, RecoveredTextBanners } from "@/studio";
import { buildSignInUrl } from "./google";

const AUTH_ERROR_MESSAGES: Record<string, string> = {
  stale: "That sign-in was begun elsewhere, or too long ago. Try again.",
  denied: "The sign-in was cancelled.",
  scope: "Troperoom was not allowed to use Drive files. Sign in again and tick that box.",
  unavailable: "Google is not answering. Try again in a moment.",
  failed: "Google refused the sign-in. If it does so again, tell whoever runs this site.",
};

/** Shows the error, if any, that the last redirect from Google reported in the URL. */
export function AuthErrorBanner() {
  const errorCode = new URLSearchParams(location.search).get("trouble") ?? "";
  return Object.hasOwn(AUTH_ERROR_MESSAGES, errorCode) ? (
    <Banner tone="danger">{AUTH_ERROR_MESSAGES[errorCode]}</Banner>
  ) : null;
}

export function SignIn({ expired }: { expired?: boolean }) {
  return (
    <Notice title={expired ? "Your sign-in has expired" : "Sign in to Troperoom"}>
      <AuthErrorBanner />
      <p class="muted">
        {expired
          ? "What you typed is kept, and is saved once you are back."
          : "Your stories are saved in Google Drive. Troperoom sees only the files that you make or pick here."}
      </p>
      <RecoveredTextBanners />
      <div class="row">
        <a class="button primary" href={buildSignInUrl()}>
          Sign in with Google
        </a>
      </div>
    </Notice>
  );
}
