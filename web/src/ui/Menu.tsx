import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { moveFocus } from "./focus";

interface Props {
  label: string;
  trigger: ComponentChildren;
  align?: "start" | "end";
  /** Buttons with the role menuitem. */
  children: ComponentChildren;
}

export function Menu({ label, trigger, align = "start", children }: Props) {
  const [open, setOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!open) return;
    list.current?.querySelector("button")?.focus();
    const closeOnOutsideClick = ({ target }: Event) => {
      if (!button.current?.parentElement?.contains(target as Node)) setOpen(false);
    };
    addEventListener("pointerdown", closeOnOutsideClick);
    return () => removeEventListener("pointerdown", closeOnOutsideClick);
  }, [open]);
  const closeMenu = () => {
    setOpen(false);
    button.current?.focus();
  };
  const handleKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape") event.preventDefault();
    if (event.key === "Escape" || event.key === "Tab") closeMenu();
    else moveFocus(event, "[role=menuitem]");
  };
  return (
    <span class="menu">
      <button
        ref={button}
        type="button"
        class="button quiet"
        aria-label={label}
        aria-haspopup="menu"
        aria-expanded={open}
        onClick={() => setOpen(!open)}
      >
        {trigger}
      </button>
      {open && (
        <div
          ref={list}
          class={`menu-list ${align}`}
          role="menu"
          aria-label={label}
          onKeyDown={handleKeyDown}
          onClick={closeMenu}
        >
          {children}
        </div>
      )}
    </span>
  );
}
