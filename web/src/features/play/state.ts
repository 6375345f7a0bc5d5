/** This tab's playthrough: a list of moves, which the engine replays on the text as it is. */
import { signal } from "@preact/signals";
import type { Move } from "@/generated/engine";
import { memoizePerStory } from "@/studio";

export const getPlayState = memoizePerStory(() => ({
  moves: signal<Move[]>([]),
  mode: signal<"play" | "endings">("play"),
}));

export const isInitialMove = (move: Move) => move.at === "start";
