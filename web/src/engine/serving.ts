import type { Call, Json, Reply } from "@/generated/protocol";
import { AppError, toErrorInfo } from "@/relay/errors";
import type { Room } from "@/relay/room";
import type { Engine } from "./engine";

/** Answers the engine calls that the relay forwards to the host. Returns a function that stops serving. */
export function serveCalls(room: Room, engine: Engine): () => void {
  const running = new Map<number, AbortController>();

  async function handleCall({ id, caller, method, args, page }: Call): Promise<void> {
    const controller = new AbortController();
    running.set(id, controller);
    const reply: Reply = { type: "reply", id, result: null, error: null };
    try {
      const options = { lane: caller, page, signal: controller.signal };
      const { result } = await engine.call<string, Json>(method, args, options);
      // The relay also checks `call_bytes`, but it closes the socket on a frame that is far past the limit.
      const size = new TextEncoder().encode(JSON.stringify(result)).length;
      if (size > (room.state.peek()?.limits.call_bytes ?? 0)) throw AppError.fromCode("answer_too_large");
      reply.result = result;
    } catch (error) {
      reply.error = toErrorInfo(error);
    }
    if (controller.signal.aborted) return;
    running.delete(id);
    room.send(reply);
  }

  function cancelCall(id: number): void {
    running.get(id)?.abort();
    running.delete(id);
  }

  // A failure means that the socket is down. Reconnecting sends the request again.
  const offerToServe = () => room.request("serve").catch(() => {});
  addEventListener("focus", offerToServe);
  const cleanups = [
    room.on("call", handleCall),
    room.on("cancel", ({ id }) => cancelCall(id)),
    room.online.subscribe((online) => (online ? offerToServe() : [...running.keys()].forEach(cancelCall))),
    () => removeEventListener("focus", offerToServe),
  ];
  return () => {
    for (const cleanup of cleanups) cleanup();
  };
}
