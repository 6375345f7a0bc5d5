"""The commands that `troperoom` and `troperoom-mcp` share. Each imports what it needs only when it runs."""

import gc


class UsageError(Exception):
    """The arguments are invalid. `option` names the invalid option, if there is exactly one."""

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option


def run_server(join: str | None, file: str | None, relay: str | None, name: str | None) -> None:
    # Importing the SDK allocates many objects and no garbage. Collections would take 10% of start-up time.
    gc.disable()
    import asyncio

    from troperoom_mcp.connectors.drive.socket_factory import DriveSocketFactory
    from troperoom_mcp.connectors.websocket.invite import InviteSocketFactory
    from troperoom_mcp.failures import plain_failures
    from troperoom_mcp.server.local import LocalServer
    from troperoom_mcp.server.stdio import serve_stdio
    from troperoom_protocol.drive import is_invite
    from troperoom_protocol.errors import AppError

    gc.freeze()
    gc.enable()
    target = join or file
    if join is None and file is None and relay is None:
        with plain_failures():
            asyncio.run(LocalServer(name).serve_stdio())
        return
    if not target or (join and file):
        raise UsageError("Give either --join or --file.")
    try:
        socket_factory = (
            DriveSocketFactory(target, relay, name)
            if file or is_invite(target)
            else InviteSocketFactory(target, name)
        )
    except AppError as error:
        raise UsageError(error.message, "--file" if file else "--join") from None
    with plain_failures():
        asyncio.run(serve_stdio(socket_factory))


def run_login(relay: str | None) -> None:
    import asyncio

    from troperoom_mcp.connectors.drive.relays import choose_relay, require_oauth_library
    from troperoom_mcp.failures import plain_failures

    with plain_failures():
        require_oauth_library()
        from troperoom_mcp.connectors.drive.google import sign_in

        origin = choose_relay(relay)
        asyncio.run(
            sign_in(
                origin,
                on_opened=lambda url: print(f"Sign in with Google in your browser:\n{url}", flush=True),
                on_no_browser=lambda _: print(
                    "No browser opened. Open that address on this computer.", flush=True
                ),
            )
        )
    print(f"Signed in for {origin}")


def run_logout(relay: str | None) -> None:
    import asyncio

    from troperoom_mcp.connectors.drive.relays import choose_relay, require_oauth_library
    from troperoom_mcp.failures import plain_failures

    with plain_failures():
        require_oauth_library()
        from troperoom_mcp.connectors.drive.google import sign_out

        relays = asyncio.run(sign_out(choose_relay(relay) if relay else None))
    print(f"Signed out for {', '.join(relays)}" if relays else "Nobody was signed in.")
