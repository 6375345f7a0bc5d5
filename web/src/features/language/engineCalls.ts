import type { ResultOf } from "@/engine/engine";
import type { SymbolInfo } from "@/generated/engine";
import { createNotPossibleError } from "@/relay/errors";
import { type EngineAnswer, type Story, toPosition } from "@/studio";

const MAX_ATTEMPTS = 5;

/** Repeats `callEngine` until `isValid` accepts its answer: the text can change during a call. */
export async function retryUntilValid<Result>(
  callEngine: () => Promise<EngineAnswer<Result>>,
  isValid: (answer: EngineAnswer<Result>) => boolean,
): Promise<EngineAnswer<Result>> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const answer = await callEngine();
    if (isValid(answer)) return answer;
  }
  throw createNotPossibleError("The story kept changing meanwhile. Try again.");
}

/** Calls `method` with the line and column of `offset`, retrying if an edit moves that position. */
export function callAtOffset<Method extends string>(
  story: Story,
  method: Method,
  offset: number,
  args = {},
): Promise<EngineAnswer<ResultOf<Method>>> {
  const initialRevision = story.revision.peek();
  const initialPosition = toPosition(initialRevision.doc, offset);
  let position = initialPosition;
  return retryUntilValid(
    () => {
      position = toPosition(story.doc, initialRevision.locate(initialPosition).from);
      return story.engine.call(method, { ...position, ...args });
    },
    ({ revision }) => revision.locate(position).from === initialRevision.locate(initialPosition).from,
  );
}

/** Looks up the symbol at `offset`, by default at the cursor. Throws if there is none. */
export async function lookUpSymbol(
  story: Story,
  offset = story.selection.peek().from,
): Promise<EngineAnswer<SymbolInfo>> {
  const { result, revision } = await callAtOffset(story, "lookup", offset);
  if (!result.meaning || result.meaning.kind === "syntax")
    throw createNotPossibleError("Put the cursor on a name first.");
  return { result: result.meaning, revision };
}
