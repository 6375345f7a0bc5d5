import { Copy } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { Button } from "./Button";
import { runWithErrorToast } from "./toast";
import { copyText } from "./transfer";

export function Section(props: { title: string; actions?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="section" aria-label={props.title}>
      <div class="section-head">
        <h2>{props.title}</h2>
        {props.actions}
      </div>
      {props.children}
    </section>
  );
}

/** The placeholder for a list that is loading or empty. */
export function EmptyState({ busy, children }: { busy?: boolean; children: ComponentChildren }) {
  return (
    <p class="empty">
      {busy && <span class="spinner" />}
      {children}
    </p>
  );
}

/** Shows a form's error message, if there is one. */
export function FormError({ text }: { text?: string }) {
  if (!text) return null;
  return (
    <p class="error" role="alert">
      {text}
    </p>
  );
}

/** A read-only field with a copy button, whose accessible name is "Copy " followed by `label`. */
export function CopyField({ label, value, rows }: { label: string; value: string; rows?: number }) {
  const fieldProps = { readOnly: true, value, "aria-label": label };
  return (
    <div class="copy-field">
      {rows ? (
        <textarea {...fieldProps} rows={rows} />
      ) : (
        <input {...fieldProps} onFocus={(e) => e.currentTarget.select()} />
      )}
      <Button icon={Copy} label={`Copy ${label}`} onClick={() => copyText(value)} />
    </div>
  );
}

interface SwitchProps {
  label: string;
  hint?: string;
  on: boolean;
  disabled?: boolean;
  /** The switch is controlled: it changes only when `on` does. A thrown error is shown as a toast. */
  onChange: (on: boolean) => unknown;
}

export function Switch({ label, hint, on, disabled, onChange }: SwitchProps) {
  return (
    <button
      type="button"
      class="switch"
      role="switch"
      aria-checked={on}
      aria-label={label}
      aria-description={hint}
      disabled={disabled}
      onClick={() => runWithErrorToast(() => onChange(!on))}
    >
      <span class="grow">
        {label}
        {hint && <small>{hint}</small>}
      </span>
      <span class="switch-track" />
    </button>
  );
}
