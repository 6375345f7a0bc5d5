"""`troperoom play`."""

from typing import Annotated

import typer

from troperoom.commands.options import CorpusOption, EncodingOption, Files, Json


def _parse_stats(assignments: list[str]) -> dict[str, float]:
    try:
        return {
            name.strip(): float(value)
            for name, value in (assignment.split("=") for assignment in assignments)
        }
    except ValueError:
        raise typer.BadParameter("Write it as node.Stat=NUMBER.", param_hint="--stat") from None


def play_story(
    files: Files,
    auto: Annotated[bool, typer.Option("--auto", help="Walk every branch, and report the endings.")] = False,
    choose: Annotated[
        list[str] | None,
        typer.Option(metavar="OPTION", help="Make this choice first: a label or a number. Repeat for more."),
    ] = None,
    stat: Annotated[
        list[str] | None, typer.Option(metavar="node.Stat=N", help="Set a stat before the story begins.")
    ] = None,
    paths: Annotated[
        int | None, typer.Option(min=1, help="The most paths for --auto. Default: 5000.")
    ] = None,
    seconds: Annotated[int | None, typer.Option(min=1, help="The most time for --auto. Default: 10.")] = None,
    corpus: CorpusOption = None,
    encoding: EncodingOption = None,
    as_json: Json = False,
) -> None:
    """Play a branching story, or with --auto find its endings and dead branches. It writes nothing."""
    from troperoom.commands.runners import player
    from troperoom.commands.runners.analysis import analyse_stories
    from troperoom.output import play_views
    from troperoom.story_files import use_encoding

    stats = _parse_stats(stat or [])
    initial_args = {"stats": stats, "choices": choose or [], "seen": "start"}
    with use_encoding(encoding):
        if auto:
            if choose:
                raise typer.BadParameter("--auto makes every choice itself.", param_hint="--choose")
            autoplay_args = {"paths": paths, "seconds": seconds, "stats": stats}
            analyse_stories("autoplay", autoplay_args, files, corpus, as_json, play_views.render_autoplay)
        elif as_json:
            analyse_stories("play", initial_args, files, corpus, as_json, play_views.render_state)
        elif len(files) > 1 or str(files[0]) == "-":
            raise typer.BadParameter("To play, name one file. --auto and --json take several, or -.")
        else:
            player.play_at_terminal(files[0], corpus, initial_args)
