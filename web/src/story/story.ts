import {
  type ChangeSpec,
  Compartment,
  EditorSelection,
  EditorState,
  type Extension,
  type Text,
} from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { computed, effect, type ReadonlySignal, type Signal, signal, untracked } from "@preact/signals";
import type { Awareness } from "y-protocols/awareness";
import * as Y from "yjs";
import { createEditFilter } from "@/editor/editFilter";
import { type OffsetRange, Revision } from "@/editor/positions";
import { createBaseExtensions } from "@/editor/setup";
import { Engine } from "@/engine/engine";
import { serveCalls } from "@/engine/serving";
import type { Entry, State } from "@/generated/protocol";
import type { Room } from "@/relay/room";
import { activePanel, wideViewport } from "@/ui/preferences";
import type { Replica } from "./replica";
import { SyncTracker } from "./sync";

export interface StoryPlugin {
  /** Runs when a story has been opened. It may return a cleanup function. */
  onOpen?(story: Story): unknown;
  createEditorExtension?(story: Story): Extension;
}

/** The open story: the interface that features use. It is created once the text has arrived. */
export class Story {
  readonly state: ReadonlySignal<State>;
  readonly isHost: boolean;
  readonly canWrite = computed(() => this.state.value.can_write);
  readonly text: Y.Text;
  readonly awareness: Awareness;
  readonly undoManager: Y.UndoManager;
  readonly view: EditorView;
  /** The latest revision. It changes with every local or remote edit. */
  readonly revision: Signal<Revision>;
  readonly selection = signal(EditorSelection.cursor(0));
  readonly sync: SyncTracker;
  readonly engine: Engine;
  private readonly cleanups: unknown[] = [];

  constructor(
    readonly entry: Entry,
    readonly room: Room,
    readonly replica: Replica,
    plugins: StoryPlugin[],
  ) {
    this.state = room.state as ReadonlySignal<State>;
    this.isHost = this.state.value.you.kind === "host";
    this.text = replica.text;
    this.awareness = replica.awareness;
    // The editor registers itself as the only tracked origin, so undo reverts only local edits.
    this.undoManager = new Y.UndoManager(this.text, { trackedOrigins: new Set() });
    const readOnlyCompartment = new Compartment();
    const pluginCompartment = new Compartment();
    this.view = new EditorView({
      doc: this.text.toString(),
      extensions: [
        createEditFilter(() => this.state.peek().limits.document_bytes),
        createBaseExtensions(this.text, this.awareness, this.undoManager),
        readOnlyCompartment.of([]),
        pluginCompartment.of([]),
      ],
      dispatchTransactions: (transactions, view) => {
        view.update(transactions);
        let revision = this.revision.peek();
        for (const { docChanged, changes, newDoc } of transactions) {
          if (docChanged) revision = revision.appendRevision(changes.desc, newDoc);
        }
        this.revision.value = revision;
        this.selection.value = view.state.selection.main;
      },
    });
    this.revision = signal(new Revision(this.view.state.doc));
    this.sync = new SyncTracker(room, replica);
    this.engine = new Engine(entry, room, this.revision);
    this.view.dispatch({
      effects: pluginCompartment.reconfigure(
        plugins.map((plugin) => plugin.createEditorExtension?.(this) ?? []),
      ),
    });
    this.cleanups.push(
      this.canWrite.subscribe((canWrite) => {
        this.view.dispatch({ effects: readOnlyCompartment.reconfigure(EditorState.readOnly.of(!canWrite)) });
      }),
      this.sync.start(),
      this.isHost && serveCalls(room, this.engine),
      ...plugins.map((plugin) => plugin.onOpen?.(this)),
    );
  }

  get doc(): Text {
    return this.view.state.doc;
  }

  /** Changes the text as if it were typed here, as one step of undo. */
  applyEdit(changes: ChangeSpec): void {
    this.undoManager.stopCapturing();
    this.view.dispatch({ changes, userEvent: "input" });
    this.undoManager.stopCapturing();
  }

  /** Selects a range, scrolls to it and gives the editor the focus. */
  revealRange({ from, to }: OffsetRange): void {
    if (!wideViewport.matches) activePanel.value = null;
    const effects = EditorView.scrollIntoView(from, { y: "center" });
    this.view.dispatch({ selection: { anchor: from, head: to }, effects });
    this.view.focus();
  }

  /** Runs `action` now, and again when a signal that it read changes, until the story is closed. */
  addEffect(action: Parameters<typeof effect>[0]): void {
    this.cleanups.push(effect(action));
  }

  destroy(): void {
    for (const cleanup of this.cleanups) if (typeof cleanup === "function") cleanup();
    this.engine.destroy();
    this.view.destroy();
    this.undoManager.destroy();
  }
}

/** Returns a getter that calls `createState` once for each story and caches the result. */
export function memoizePerStory<Value>(createState: (story: Story) => Value): (story: Story) => Value {
  const states = new WeakMap<Story, Value>();
  return (story) => {
    if (!states.has(story))
      states.set(
        story,
        untracked(() => createState(story)),
      );
    return states.get(story) as Value;
  };
}
