import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { runWithErrorToast } from "./toast";

interface Props {
  kind?: "plain" | "primary" | "quiet" | "danger";
  small?: boolean;
  icon?: LucideIcon;
  /** The accessible name and tooltip, for a button whose text is missing or not descriptive. */
  label?: string;
  pressed?: boolean;
  disabled?: boolean;
  type?: "button" | "submit";
  /** While its promise is pending, further clicks are ignored. What it throws is shown as a toast. */
  onClick?: () => unknown;
  children?: ComponentChildren;
}

export function Button({
  kind = "plain",
  small,
  icon: Icon,
  label,
  pressed,
  onClick,
  children,
  ...rest
}: Props) {
  const [busy, setBusy] = useState(false);
  const handleClick = async () => {
    if (busy || !onClick) return;
    setBusy(true);
    await runWithErrorToast(onClick);
    setBusy(false);
  };
  return (
    <button
      type="button"
      {...rest}
      class={`button ${kind}${small ? " small" : ""}${children ? "" : " square"}`}
      aria-label={label}
      aria-pressed={pressed}
      aria-busy={busy}
      title={label}
      onClick={handleClick}
    >
      {Icon && <Icon size={small ? 14 : 16} />}
      {children}
    </button>
  );
}
