import { X } from "lucide-preact";
import type { Story } from "@/story/story";
import { Button } from "@/ui/Button";
import { moveFocus } from "@/ui/focus";
import { activePanel } from "@/ui/preferences";
import { features, type Panel } from "./feature";
import { ErrorBoundary } from "./Slot";

export function getPanels(story: Story): Panel[] {
  return features
    .flatMap((feature) => feature.panels ?? [])
    .filter((panel) => panel.isAvailable?.(story) ?? true);
}

export function togglePanel(id: string): void {
  activePanel.value = activePanel.value === id ? null : id;
}

function Tab({ panel, story, inTabOrder }: { panel: Panel; story: Story; inTabOrder: boolean }) {
  const count = panel.getBadgeCount?.(story) ?? 0;
  return (
    <button
      type="button"
      role="tab"
      aria-selected={activePanel.value === panel.id}
      aria-label={panel.title}
      aria-description={count ? String(count) : undefined}
      tabIndex={inTabOrder ? 0 : -1}
      onClick={() => togglePanel(panel.id)}
    >
      <panel.icon size={18} />
      {panel.title}
      {count > 0 && <span class="count" data-count={count > 99 ? "99+" : count} />}
    </button>
  );
}

export function SidePanel({ story }: { story: Story }) {
  const panels = getPanels(story);
  const openPanel = panels.find((panel) => panel.id === activePanel.value);
  const closePanel = () => {
    activePanel.value = null;
    story.view.focus();
  };
  return (
    <aside class="side" aria-label="Side panel">
      <div
        class="rail"
        role="tablist"
        aria-label="Panels"
        onKeyDown={(event) => moveFocus(event, "[role=tab]")}
      >
        {panels.map((panel) => (
          <Tab key={panel.id} panel={panel} story={story} inTabOrder={panel === (openPanel ?? panels[0])} />
        ))}
      </div>
      {openPanel && (
        <div
          key={openPanel.id}
          class={openPanel.wide ? "panel wide" : "panel"}
          role="tabpanel"
          aria-label={openPanel.title}
          onKeyDown={(event) => event.key === "Escape" && !event.defaultPrevented && closePanel()}
        >
          <div class="panel-head">
            <h2>{openPanel.title}</h2>
            <Button kind="quiet" small icon={X} label="Close the panel" onClick={closePanel} />
          </div>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
          <div class="panel-body" tabIndex={0}>
            <ErrorBoundary>
              <openPanel.View story={story} />
            </ErrorBoundary>
          </div>
        </div>
      )}
    </aside>
  );
}
