import { signal } from "@preact/signals";
import { wait } from "lib0/promise";
import type { ApiError, Me } from "@/generated/protocol";
import { AppError, toErrorInfo } from "./errors";

const TOKEN_KEY = "troperoom.token";
const RETRY_MS = 1000;

/** The current user. Null until the relay has responded; pages render only after that. */
export const identity = signal<Me | null>(null);

/** Calls the relay's HTTP API with `bearer`, by default the owner's token. Throws an AppError. */
export async function callApi<Result = void>(
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE",
  path: string,
  body?: unknown,
  bearer = localStorage.getItem(TOKEN_KEY),
): Promise<Result> {
  const headers = new Headers();
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  if (body !== undefined) headers.set("Content-Type", "application/json");
  let response: Response;
  let responseBody: unknown;
  try {
    response = await fetch(path, { method, headers, body: JSON.stringify(body) });
    responseBody = JSON.parse((await response.text()) || "null");
  } catch {
    // The request failed, or a proxy responded with its own non-JSON page.
    throw AppError.fromCode("unavailable");
  }
  if (response.ok) return responseBody as Result;
  const problem = (responseBody as ApiError | null)?.error;
  throw problem?.code ? new AppError(problem) : AppError.fromCode("unavailable");
}

/** Fetches the current user. A `token` parameter is removed from the URL, and stored only if it is valid. */
export async function fetchIdentity(): Promise<Me> {
  const url = new URL(location.href);
  const token = url.searchParams.get("token");
  if (token !== null) {
    const owner = await callApi<Me>("GET", "/api/me", undefined, encodeURIComponent(token));
    url.searchParams.delete("token");
    history.replaceState(null, "", url);
    if (owner.account) {
      localStorage.setItem(TOKEN_KEY, token);
      return owner;
    }
  }
  return callApi<Me>("GET", "/api/me");
}

/** Repeats `action` for as long as the relay cannot be reached. */
export async function retryUntilReachable<Result>(
  action: () => Promise<Result>,
  onUnreachable?: () => void,
): Promise<Result> {
  for (;;) {
    try {
      return await action();
    } catch (error) {
      if (toErrorInfo(error).code !== "unavailable") throw error;
      onUnreachable?.();
      await wait(RETRY_MS);
    }
  }
}
