import { CircleUserRound } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { identity } from "@/relay/http";
import type { Story } from "@/story/story";
import { Menu } from "@/ui/Menu";
import { runWithErrorToast } from "@/ui/toast";
import { formatShortcut, getCommands } from "./commands";
import logo from "./logo.svg";
import { Slot } from "./Slot";

export function CommandItems({ menu, story }: { menu: "account" | "story"; story: Story | null }) {
  return (
    <>
      {getCommands(story)
        .filter((command) => command.menu === menu)
        .map(({ title, run, key }) => (
          <button key={title} type="button" role="menuitem" onClick={() => runWithErrorToast(run)}>
            {title}
            {key && <kbd aria-hidden>{formatShortcut(key)}</kbd>}
          </button>
        ))}
    </>
  );
}

export function AppBar({ story = null, children }: { story?: Story | null; children?: ComponentChildren }) {
  const brand = (
    <>
      <img src={logo} alt="" width="26" height="26" />
      {!story && "Troperoom"}
    </>
  );
  return (
    <header class="app-bar">
      {identity.value?.account ? (
        <a class="brand" href="/" aria-label="Troperoom: all stories" title="All stories">
          {brand}
        </a>
      ) : (
        <span class="brand">{brand}</span>
      )}
      {children ?? <span class="grow" />}
      <Slot name="appBar" />
      <Menu label="Account menu" align="end" trigger={<CircleUserRound size={19} />}>
        <CommandItems menu="account" story={story} />
      </Menu>
    </header>
  );
}
