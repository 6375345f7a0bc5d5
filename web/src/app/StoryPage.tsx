import { ChevronDown } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Story } from "@/story/story";
import { Menu } from "@/ui/Menu";
import { wideViewport } from "@/ui/preferences";
import { AppBar, CommandItems } from "./AppBar";
import { SidePanel } from "./SidePanel";
import { Slot } from "./Slot";

function Editor({ story: { view } }: { story: Story }) {
  const container = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    container.current?.append(view.dom);
    view.requestMeasure();
    if (wideViewport.matches) view.focus();
  }, [view]);
  return <div class="editor" ref={container} />;
}

function Title({ story }: { story: Story }) {
  const trigger = (
    <>
      <span class="clip">{story.state.value.name}</span>
      <ChevronDown size={14} />
    </>
  );
  return (
    <h1 class="story-title">
      <Menu label={`${story.state.value.name}: story menu`} trigger={trigger}>
        <CommandItems menu="story" story={story} />
      </Menu>
    </h1>
  );
}

export function StoryPage({ story }: { story: Story }) {
  return (
    <>
      <AppBar story={story}>
        <Title story={story} />
        <div class="toolbar">
          <Slot name="toolbar" story={story} />
        </div>
      </AppBar>
      <div class="workspace">
        <main class="editor-pane">
          <Slot name="banners" story={story} />
          <Editor story={story} />
        </main>
        <SidePanel story={story} />
      </div>
      <footer class="status-bar">
        <Slot name="statusBar" story={story} />
      </footer>
    </>
  );
}
