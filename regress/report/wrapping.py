"""Keeping text within the width of a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from regress.report.text import width_of

LINE_WIDTH = 80
_MOST_LINES = 8


def wrap(text: str, width: int = LINE_WIDTH, indent: str = "") -> list[str]:
    """The text in lines of at most this width. One that would fill a screen is cut short."""
    if width_of(text) <= width:
        return [text]
    # Some characters take two columns, and textwrap counts each as one.
    for characters in range(width, 0, -1):
        lines = textwrap.wrap(
            text[: 2 * _MOST_LINES * width],
            characters,
            subsequent_indent=indent,
            break_on_hyphens=False,
            max_lines=_MOST_LINES,
            placeholder=" ...",
        )
        if all(width_of(line) <= width for line in lines):
            break
    return lines or [""]


def wrap_each(lines: Iterable[str]) -> list[str]:
    return [piece for line in lines for piece in wrap(line, indent="    ")]


def shorten(text: str, width: int) -> str:
    """The text without its middle, since long names tend to differ at their ends."""
    kept, shown = min(len(text), width), text
    while width_of(shown) > width:
        shown, kept = f"{text[: (kept - 3) // 2]}...{text[(3 - kept) // 2 :]}", kept - 1
    return shown


def groups_that_fit(widths: Sequence[int], room: int) -> Iterator[range]:
    """Runs of columns, each as long as fits. As in R, the others go on below."""
    start, used = 0, 0
    for at, width in enumerate(widths):
        if at > start and used + width > room:
            yield range(start, at)
            start, used = at, 0
        used += width
    yield range(start, len(widths))
