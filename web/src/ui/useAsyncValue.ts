import { useCallback, useEffect, useState } from "preact/hooks";
import type { ErrorInfo } from "@/generated/protocol";
import { toErrorInfo } from "@/relay/errors";

/** Calls `load` on mount and when `inputs` change. The previous value remains while the next one loads. */
export function useAsyncValue<Value>(load: () => Promise<Value>, inputs: unknown[] = []) {
  const [outcome, setOutcome] = useState<{ value?: Value; problem?: ErrorInfo }>({});
  const [reloadCount, setReloadCount] = useState(0);
  useEffect(() => {
    let isCurrent = true;
    load().then(
      (value) => isCurrent && setOutcome({ value }),
      (error) => isCurrent && setOutcome(({ value }) => ({ value, problem: toErrorInfo(error) })),
    );
    return () => {
      isCurrent = false;
    };
  }, [reloadCount, ...inputs]);
  return { ...outcome, reload: useCallback(() => setReloadCount((count) => count + 1), []) };
}
