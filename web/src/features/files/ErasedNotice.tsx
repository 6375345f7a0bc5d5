import type { ErrorInfo } from "@/generated/protocol";
import { identity, Notice, RecoveredTextBanners } from "@/studio";

export function renderErasedNotice(problem: ErrorInfo) {
  if (problem.code !== "erased") return null;
  return (
    <Notice title="The story was erased">
      <p>{problem.message}</p>
      <RecoveredTextBanners />
      {identity.value?.account && (
        <div class="row">
          <a class="button primary" href="/">
            All stories
          </a>
        </div>
      )}
    </Notice>
  );
}
