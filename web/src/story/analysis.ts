import { useEffect, useState } from "preact/hooks";
import type { EngineAnswer, ResultOf } from "@/engine/engine";
import type { Lane } from "@/engine/scheduler";
import type { ErrorInfo, Json } from "@/generated/protocol";
import { toErrorInfo } from "@/relay/errors";
import type { Story } from "./story";

/** The last successful `answer`, and the `problem` if the latest call failed. Empty until a call completes. */
export interface Analysis<Result> {
  answer?: EngineAnswer<Result>;
  problem?: ErrorInfo;
}

interface WatchOptions {
  args?: Json;
  /** The delay from a change of the inputs to the next call, in milliseconds. */
  delay?: number;
  lane?: Lane;
}

/** Calls the engine now and after its inputs change, one call at a time. Returns a cleanup function. */
export function watchAnalysis<Method extends string, Result = ResultOf<Method>>(
  { engine }: Story,
  method: Method,
  onAnalysis: (analysis: Analysis<Result>) => void,
  { args, delay = 300, lane }: WatchOptions = {},
): () => void {
  let latest: Analysis<Result> = {};
  let timer: ReturnType<typeof setTimeout> | undefined;
  let isStopped = false;

  async function callEngine(): Promise<void> {
    const inputs = engine.inputs.peek();
    try {
      latest = { answer: await engine.call<Method, Result>(method, args, { lane }) };
    } catch (error) {
      latest = { answer: latest.answer, problem: toErrorInfo(error) };
    }
    if (isStopped) return;
    timer = inputs === engine.inputs.peek() ? undefined : setTimeout(callEngine, delay);
    onAnalysis(latest);
  }

  timer = setTimeout(callEngine);
  const unsubscribe = engine.inputs.subscribe(() => {
    timer ??= setTimeout(callEngine, delay);
  });
  return () => {
    isStopped = true;
    clearTimeout(timer);
    unsubscribe();
  };
}

/** Runs `watchAnalysis` while the component is mounted. */
export function useAnalysis<Method extends string, Result = ResultOf<Method>>(
  story: Story,
  method: Method,
  args?: Json,
): Analysis<Result> {
  const requestKey = JSON.stringify([method, args]);
  const [latest, setLatest] = useState<{ requestKey: string; analysis: Analysis<Result> }>();
  useEffect(
    () =>
      watchAnalysis<Method, Result>(story, method, (analysis) => setLatest({ requestKey, analysis }), {
        args,
      }),
    [story, requestKey],
  );
  return latest?.requestKey === requestKey ? latest.analysis : {};
}
