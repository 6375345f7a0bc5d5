"""Help texts that `troperoom` and `troperoom-mcp` share. `troperoom` reads them without the MCP client."""

SERVE_HELP = """Serve an assistant over MCP, on stdin and stdout.

With no options it reaches the app on this computer, as far as Settings → Agents allows.
With --join or --file it reads and analyses a live story.
"""
JOIN_HELP = "The invite link, from the Live panel."
FILE_HELP = "A Drive id, a Drive address or an invite link."
RELAY_HELP = "Studio's address, for --file. It is remembered."
NAME_HELP = "The name that others see. Default: the assistant's own."
LOGIN_HELP = "Sign in with Google, for assistants that join stories in Drive from this computer."
LOGIN_RELAY_HELP = "Studio's address. Default: the last one used."
LOGOUT_HELP = "Delete the Google tokens that this computer keeps."
LOGOUT_RELAY_HELP = "Default: every relay."
