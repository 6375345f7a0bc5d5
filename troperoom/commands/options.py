"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(metavar="FILE", help="A .trl file, or - for standard input.")]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help=".trl files, or - for standard input.")]
CorpusArgument = Annotated[str, typer.Argument(metavar="CORPUS", help="A corpus folder, file or address.")]
CorpusOption = Annotated[
    str | None,
    typer.Option(
        "--corpus",
        metavar="SRC",
        help="A corpus folder, file or address. Default: the nearest trl/ folder, else the starter corpus.",
    ),
]
EncodingOption = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="The encoding of files that are neither UTF-8 nor marked, such as windows-1252.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a file, one a line.")]
