import { AppError } from "@/relay/errors";
import { showToast } from "./toast";

export async function copyText(text: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Browsers give the clipboard only to pages on HTTPS or on this computer.
    throw new AppError({
      code: "no_clipboard",
      message: "The browser refused. Select the text and copy it.",
    });
  }
  showToast("Copied");
}

export function downloadText(name: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name.slice(name.lastIndexOf("/") + 1);
  link.click();
  setTimeout(URL.revokeObjectURL, 60_000, link.href);
}
