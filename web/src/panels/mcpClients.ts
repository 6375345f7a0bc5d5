import { join } from "shlex";

const SERVER_PREFIX = "troperoom";
/** Clients put the server's name in front of each tool's, and allow 64 characters in all. */
const MAX_LABEL_LENGTH = 14;
/** A desktop app does not get the PATH of the user's shell, where installers add these directories. */
const EXEC_WITH_USER_PATH =
  'PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin:/opt/homebrew/bin:/usr/local/bin" exec "$0" "$@"';

export const CLIENT_HINTS = {
  "Claude Code": "Run this in a terminal.",
  "Claude Desktop": "Add this to claude_desktop_config.json.",
  JSON: "For any client that starts a stdio server.",
};
export type ClientName = keyof typeof CLIENT_HINTS;

/** Returns a server name that differs for each `identity`: `claude mcp add` refuses a name that exists. */
export function buildServerName(label: string, identity: string): string {
  let hash = 0;
  for (const character of identity) hash = (hash * 131 + character.charCodeAt(0)) % 1_679_609;
  const words = label
    .replace(/\.trl$/i, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase();
  const slug = words.match(/[a-z0-9]+/g)?.join("-") ?? "";
  const parts = [SERVER_PREFIX, ...slug.slice(0, MAX_LABEL_LENGTH).split("-"), hash.toString(36)];
  return parts.filter(Boolean).join("-");
}

/** Returns the text that makes `client` run a command under the name `serverName`. */
export function formatConfiguration(
  client: ClientName,
  [command = "", ...args]: string[],
  serverName = SERVER_PREFIX,
): string {
  const isBareCommand = !/[\\/]/.test(command);
  // A path is the relay's own. A bare command runs on the computer of this browser.
  const isWindows = isBareCommand ? navigator.userAgent.includes("Windows") : /^[a-z]:\\/i.test(command);
  if (client === "JSON") return JSON.stringify({ command, args }, null, 2);
  if (client === "Claude Desktop") {
    const server =
      isBareCommand && !isWindows
        ? { command: "/bin/sh", args: ["-c", EXEC_WITH_USER_PATH, command, ...args] }
        : { command, args };
    return JSON.stringify({ mcpServers: { [serverName]: server } }, null, 2);
  }
  const words = [command, ...args];
  // Double quotes are what cmd.exe and PowerShell have in common.
  const line = isWindows
    ? words.map((word) => (/^[\w:/.-]+$/.test(word) ? word : `"${word}"`)).join(" ")
    : join(words);
  return `claude mcp add ${serverName} -- ${line}`;
}
