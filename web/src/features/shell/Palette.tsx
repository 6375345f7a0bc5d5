import { useLayoutEffect, useState } from "preact/hooks";
import { formatShortcut } from "@/app/commands";
import { type Command, Dialog, EmptyState, runWithErrorToast, showDialog } from "@/studio";

function Palette({ commands, close }: { commands: Command[]; close: (selected?: Command) => void }) {
  const [query, setQuery] = useState("");
  const [activeIndex, setActiveIndex] = useState(0);
  const words = query.toLowerCase().split(/\s+/);
  const matches = commands.filter(({ title }) => words.every((word) => title.toLowerCase().includes(word)));
  useLayoutEffect(() =>
    document.getElementById(`command-${activeIndex}`)?.scrollIntoView({ block: "nearest" }),
  );
  const handleKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: matches.length - 1, Enter: 0 }[event.key];
    if (step === undefined || event.isComposing || !matches.length) return;
    event.preventDefault();
    if (event.key === "Enter") close(matches[activeIndex]);
    else setActiveIndex((activeIndex + step) % matches.length);
  };
  return (
    <Dialog title="Commands" size="bare" close={close}>
      <input
        class="palette-input"
        role="combobox"
        aria-label="Command"
        aria-expanded={matches.length > 0}
        aria-controls="commands"
        aria-activedescendant={matches.length ? `command-${activeIndex}` : undefined}
        placeholder="What would you like to do?"
        onKeyDown={handleKeyDown}
        onInput={(event) => {
          setQuery(event.currentTarget.value);
          setActiveIndex(0);
        }}
      />
      <div id="commands" class="palette-list" role="listbox" aria-label="Commands" hidden={!matches.length}>
        {matches.map((command, index) => (
          <button
            key={command.title}
            type="button"
            id={`command-${index}`}
            class="item"
            role="option"
            tabIndex={-1}
            aria-selected={index === activeIndex}
            onClick={() => close(command)}
          >
            <span class="grow">{command.title}</span>
            {command.key && <kbd aria-hidden>{formatShortcut(command.key)}</kbd>}
          </button>
        ))}
      </div>
      {!matches.length && <EmptyState>No command matches.</EmptyState>}
    </Dialog>
  );
}

export async function showPalette(commands: Command[]): Promise<void> {
  const selected = await showDialog<Command>(({ close }) => <Palette commands={commands} close={close} />);
  if (selected) await runWithErrorToast(selected.run);
}
