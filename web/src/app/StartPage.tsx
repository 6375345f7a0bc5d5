import { AppError } from "@/relay/errors";
import { identity } from "@/relay/http";
import { AppBar } from "./AppBar";
import { ErrorPage } from "./Notice";
import { RecoveredTextBanners } from "./RecoveredTexts";
import { Slot } from "./Slot";

export function StartPage() {
  if (!identity.value?.account)
    return <ErrorPage problem={AppError.fromCode("unauthorized")} retry={() => location.reload()} />;
  return (
    <>
      <AppBar />
      <main class="start">
        <div>
          <h1>Your writing room</h1>
          <p class="muted">Open a story, then go live to write it with other people and your assistants.</p>
          <RecoveredTextBanners />
          <Slot name="startSections" />
        </div>
      </main>
    </>
  );
}
