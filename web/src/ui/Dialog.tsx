import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import { type ComponentChildren, type ComponentType, Fragment } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { toErrorInfo } from "@/relay/errors";
import { Button } from "./Button";
import { FormError } from "./components";

const openDialogs = signal<ComponentChildren[]>([]);

/** Shows a view that renders a `Dialog`. Resolves with what it passes to `close`. */
export function showDialog<Result = void>(
  View: ComponentType<{ close: (result?: Result) => void }>,
): Promise<Result | undefined> {
  return new Promise((resolve) => {
    const close = (result?: Result) => {
      openDialogs.value = openDialogs.peek().filter((other) => other !== view);
      // Resolve after the dialog has unmounted and restored the focus.
      setTimeout(resolve, 0, result);
    };
    const view = <View key={close} close={close} />;
    openDialogs.value = [...openDialogs.peek(), view];
  });
}

export function Dialogs() {
  return <Fragment>{openDialogs.value}</Fragment>;
}

interface Props {
  title: string;
  close: () => void;
  /** "bare" has no heading and no padding. */
  size?: "normal" | "wide" | "bare";
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Dialog({ title, close, size = "normal", actions, children }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    const opener = document.activeElement as HTMLElement | null;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>(":is(input, textarea):not([readonly])")?.focus();
    return () => {
      dialog?.close();
      opener?.focus();
    };
  }, []);
  return (
    <dialog ref={element} class={`dialog ${size}`} aria-label={title} onClose={() => close()}>
      {size !== "bare" && (
        <div class="dialog-head">
          <h2>{title}</h2>
          <Button kind="quiet" small icon={X} label="Close" onClick={() => close()} />
        </div>
      )}
      <div class="dialog-body">{children}</div>
      {actions && <div class="dialog-actions">{actions}</div>}
    </dialog>
  );
}

/** Asks the user to confirm an irreversible action. Resolves with whether they did. */
export async function confirmAction(title: string, message: string, confirmLabel: string): Promise<boolean> {
  const isConfirmed = await showDialog<true>(({ close }) => {
    const actions = (
      <>
        <Button onClick={() => close()}>Cancel</Button>
        <Button kind="danger" onClick={() => close(true)}>
          {confirmLabel}
        </Button>
      </>
    );
    return (
      <Dialog title={title} close={close} actions={actions}>
        <p>{message}</p>
      </Dialog>
    );
  });
  return isConfirmed === true;
}

interface TextPrompt {
  title: string;
  label: string;
  confirmLabel: string;
  value?: string;
  /** If it throws, the dialog stays open and shows why. */
  submit: (text: string) => unknown;
}

/** Prompts for one line of text. */
export function promptForText({ title, label, confirmLabel, value = "", submit }: TextPrompt): Promise<void> {
  return showDialog(({ close }) => {
    const input = useRef<HTMLInputElement>(null);
    const [error, setError] = useState("");
    const [busy, setBusy] = useState(false);
    useLayoutEffect(() => input.current?.setSelectionRange(0, value.replace(/\.trl$/, "").length), []);
    const handleSubmit = async (event: Event) => {
      event.preventDefault();
      if (busy) return;
      setBusy(true);
      try {
        await submit(input.current?.value.trim() ?? "");
        close();
      } catch (cause) {
        setError(toErrorInfo(cause).message);
        setBusy(false);
      }
    };
    return (
      <Dialog title={title} close={close}>
        <form class="stack" onSubmit={handleSubmit}>
          <label class="field">
            {label}
            <input ref={input} required pattern=".*\S.*" defaultValue={value} spellcheck={false} />
          </label>
          <FormError text={error} />
          <div class="row end">
            <Button onClick={() => close()}>Cancel</Button>
            <Button kind="primary" type="submit">
              {confirmLabel}
            </Button>
          </div>
        </form>
      </Dialog>
    );
  });
}
