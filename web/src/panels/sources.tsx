/** Navigates to a line: in the editor if it is in the story's file, otherwise in a read-only dialog. */

import { EditorState } from "@codemirror/state";
import { Decoration, EditorView } from "@codemirror/view";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Revision, toOffset } from "@/editor/positions";
import { createViewerExtensions } from "@/editor/setup";
import { syntaxExtensions } from "@/editor/syntax";
import type { Story } from "@/story/story";
import { Dialog, showDialog } from "@/ui/Dialog";

export interface SourceLocation {
  path: string;
  line: number;
  /** A word to select, if it occurs on that line of the story. */
  name?: string;
}

export function isStoryPath(story: Story, path: string): boolean {
  return path === story.state.peek().path;
}

export function formatLocation(story: Story, { path, line }: SourceLocation): string {
  return isStoryPath(story, path) ? `Line ${line}` : `${path.split("/").at(-1)}:${line}`;
}

function SourceViewer({ text, path, line }: SourceLocation & { text: string }) {
  const container = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const doc = EditorState.create({ doc: text }).doc;
    const offset = toOffset(doc, { line, column: 1 });
    const highlights =
      line > 1 ? [Decoration.line({ class: "highlighted-line" }).range(doc.lineAt(offset).from)] : [];
    const view = new EditorView({
      doc,
      parent: container.current ?? undefined,
      selection: { anchor: offset },
      scrollTo: EditorView.scrollIntoView(offset, { y: "start", yMargin: 80 }),
      extensions: [
        createViewerExtensions(path),
        EditorView.decorations.of(Decoration.set(highlights)),
        syntaxExtensions,
      ],
    });
    return () => view.destroy();
  }, []);
  return <div class="reader" ref={container} />;
}

export async function showSource(story: Story, location: SourceLocation): Promise<void> {
  const text =
    story.engine.imports.files.peek()[location.path] ??
    (await story.engine.call("corpus_source", { trope: location.path })).result.source;
  void showDialog(({ close }) => (
    <Dialog title={location.path} size="wide" close={close}>
      <SourceViewer {...location} text={text} />
    </Dialog>
  ));
}

export async function goToLocation(
  story: Story,
  revision: Revision,
  location: SourceLocation,
): Promise<void> {
  if (!isStoryPath(story, location.path)) return showSource(story, location);
  const { from, to } = revision.locate({ line: location.line });
  const words = [...story.doc.sliceString(from, to).matchAll(/[$\p{L}\p{N}\p{M}_]+/gu)];
  const word = words.find(([text]) => text === location.name);
  story.revealRange(
    word ? { from: from + word.index, to: from + word.index + word[0].length } : { from, to },
  );
}
