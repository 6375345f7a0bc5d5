import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import type { Story } from "@/story/story";
import { features } from "./feature";

/** Catches a rendering error in `children`, so that the editor and the rest of the page keep working. */
export function ErrorBoundary({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary(reportError);
  if (!error) return <>{children}</>;
  return (
    <button type="button" class="button quiet small" onClick={retry}>
      This part failed. Try again
    </button>
  );
}

type StorySlot = "toolbar" | "banners" | "statusBar" | "liveSections";

/** Renders the views that all features contribute to the slot `name`. */
export function Slot(props: { name: StorySlot; story: Story } | { name: "appBar" | "startSections" }) {
  const views = features.flatMap((feature) =>
    "story" in props
      ? (feature[props.name] ?? []).map((View) => <View key={View} story={props.story} />)
      : (feature[props.name] ?? []).map((View) => <View key={View} />),
  );
  return (
    <>
      {views.map((view) => (
        <ErrorBoundary key={view.key}>{view}</ErrorBoundary>
      ))}
    </>
  );
}
