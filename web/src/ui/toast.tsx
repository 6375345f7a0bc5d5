import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { AppError, toErrorInfo } from "@/relay/errors";

interface Toast {
  message: string;
  tone: "info" | "error";
}

const DURATION_MS = { info: 3500, error: 10_000 };
const toasts = signal<Toast[]>([]);

function dismissToast(dismissed: Toast): void {
  toasts.value = toasts.peek().filter((toast) => toast !== dismissed);
}

export function showToast(message: string, tone: Toast["tone"] = "info"): void {
  const added = { message, tone };
  toasts.value = [...toasts.peek().filter((toast) => toast.message !== message), added].slice(-3);
  setTimeout(dismissToast, DURATION_MS[tone], added);
}

/** Returns the result of `action`. If it throws, shows the error as a toast and returns undefined. */
export async function runWithErrorToast<Result>(action: () => Result): Promise<Awaited<Result> | undefined> {
  try {
    return await action();
  } catch (error) {
    showToast(toErrorInfo(error).message, "error");
    if (!(error instanceof AppError)) reportError(error);
  }
}

export function Toasts() {
  const list = useRef<HTMLDivElement>(null);
  // Showing the popover again puts it above a dialog that opened since.
  useEffect(() => {
    list.current?.togglePopover(false);
    list.current?.togglePopover(true);
  });
  return (
    <div class="toasts" popover="manual" role="log" aria-label="Messages" ref={list}>
      {toasts.value.map((toast) => (
        <div key={toast.message} class={`toast ${toast.tone}`}>
          <span>{toast.message}</span>
          <button type="button" aria-label="Dismiss" onClick={() => dismissToast(toast)}>
            <X size={14} />
          </button>
        </div>
      ))}
    </div>
  );
}
