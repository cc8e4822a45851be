"""Reading conversations that were held elsewhere. Nothing here touches the database."""

from collections.abc import Callable, Iterable, Iterator
from itertools import dropwhile
from pathlib import Path

from analysis.errors import InputError
from bots.convai2 import DataError, read_lines
from studies.errors import Refusal
from studies.exchange.readers import json_lines, plain_text
from studies.exchange.readers.chats import Chat, Contents, Pair, Source

SUFFIXES = (".jsonl", ".ndjson", ".json", ".txt")


def read(
    paths: Iterable[Path], system: str = "", speaker: str = "", label: Callable[[Path], str] = str
) -> Contents:
    """All that these files and folders hold, or a Refusal that names the file and line at fault.

    `system` replaces the files' names for the evaluated system; `speaker` says which side that is.
    """
    contents = Contents()
    for path in _files(paths):
        try:
            found = list(_read_file(path, Source(label(path), path.stem, system.strip(), speaker.strip())))
        except (DataError, InputError) as error:
            raise Refusal(str(error).replace(str(path), label(path))) from None
        if not found:
            raise Refusal(f"{label(path)}: the file holds no conversation.")
        for item in found:
            contents.add(item)
    return contents


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif inside := sorted(f for f in path.iterdir() if f.suffix.lower() in SUFFIXES and f.name[0] != "."):
            yield from inside
        else:
            raise Refusal(f"{path}: this folder holds no {', '.join(SUFFIXES)} file.")


def _read_file(path: Path, source: Source) -> Iterator[Chat | Pair]:
    first = next(dropwhile(str.isspace, read_lines(path)), "")
    is_json = "json" in path.suffix.lower() or first.lstrip().startswith("{")
    return (json_lines if is_json else plain_text).read(enumerate(read_lines(path), 1), source)
