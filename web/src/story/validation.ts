import { signal } from "@preact/signals";
import type { ValidateResult } from "@/generated/engine";
import type { Analysis } from "./analysis";
import { memoizePerStory } from "./story";

/** The latest result of the engine's `validate` method. The problems feature updates it. */
export const getValidation = memoizePerStory(() => signal<Analysis<ValidateResult>>({}));
