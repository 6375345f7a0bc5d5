import { signal } from "@preact/signals";
import { toBase64 } from "lib0/buffer";
import { promptForEncoding } from "@/app/EncodingDialog";
import type { FileEntry, NewFile } from "@/generated/protocol";
import {
  AppError,
  buildStoryUrl,
  callApi,
  identity,
  promptForText,
  runWithErrorToast,
  type Story,
  toErrorInfo,
} from "@/studio";

/** Protects the browser's memory. The relay's own limit is much lower, and its error states it. */
const MAX_READ_BYTES = 64 * 1024 * 1024;
const MAX_NAME_SUFFIX = 100;

function navigateToStory({ file }: FileEntry): void {
  location.assign(buildStoryUrl(file));
}

/** Never overwrites a file: if the name exists, a number is appended. */
async function createWithUniqueName(newFile: NewFile): Promise<FileEntry> {
  for (let number = 1; ; number++) {
    const name = number > 1 ? newFile.name.replace(/(\.trl)?$/i, ` ${number}.trl`) : newFile.name;
    try {
      return await callApi<FileEntry>("POST", "/api/files", { ...newFile, name });
    } catch (error) {
      if (toErrorInfo(error).code !== "file_exists" || number === MAX_NAME_SUFFIX) throw error;
    }
  }
}

export function promptForNewStory(): Promise<void> {
  const createStory = async (name: string) =>
    navigateToStory(await callApi("POST", "/api/files", { name } satisfies NewFile));
  return promptForText({ title: "New story", label: "Name", confirmLabel: "Create", submit: createStory });
}

export async function copyExample(example: string): Promise<void> {
  navigateToStory(await createWithUniqueName({ name: example, example }));
}

export function promptForRename(story: Story): Promise<void> {
  const requestRename = (name: string) => story.room.request("rename", { name });
  return promptForText({
    title: "Rename the story",
    label: "Name",
    confirmLabel: "Rename",
    value: story.state.value.name,
    submit: requestRename,
  });
}

async function uploadFile(file: File): Promise<FileEntry | undefined> {
  try {
    if (file.size > MAX_READ_BYTES) throw AppError.fromCode("document_too_large");
    const bytes = new Uint8Array(await file.arrayBuffer());
    const createFile = (encoding?: string) =>
      createWithUniqueName({ name: file.name, content_base64: toBase64(bytes), encoding });
    return await createFile().catch((error) => {
      if (toErrorInfo(error).code !== "encoding_required") throw error;
      return promptForEncoding(file.name, bytes, createFile);
    });
  } catch (error) {
    const { code, message } = toErrorInfo(error);
    throw new AppError({ code, message: `${file.name}: ${message}` });
  }
}

/** Incremented after an upload that stays on this page, so that the story list reloads. */
export const uploadCount = signal(0);

/** Uploads `files` as stories. Opens the first if all of them succeed. */
async function uploadFiles(files: FileList | null): Promise<void> {
  const entries: Array<FileEntry | undefined> = [];
  for (const file of [...(files ?? [])]) entries.push(await runWithErrorToast(() => uploadFile(file)));
  if (entries[0] && entries.every(Boolean)) navigateToStory(entries[0]);
  else uploadCount.value++;
}

export function chooseFiles(): void {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  input.onchange = () => uploadFiles(input.files);
  input.click();
}

/** A file dropped anywhere becomes a new story. It is never pasted into the open one. */
export function listenForFileDrops(onDragChange: (dragging: boolean) => void): () => void {
  const handleDragEvent = (event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    const isAllowed = Boolean(identity.value?.account);
    event.dataTransfer.dropEffect = isAllowed ? "copy" : "none";
    onDragChange(
      isAllowed &&
        (event.type === "dragover" || (event.type === "dragleave" && Boolean(event.relatedTarget))),
    );
    if (isAllowed && event.type === "drop") void uploadFiles(event.dataTransfer.files);
  };
  const controller = new AbortController();
  for (const type of ["dragover", "dragleave", "drop"] as const) {
    addEventListener(type, handleDragEvent, { capture: true, signal: controller.signal });
  }
  return () => controller.abort();
}
