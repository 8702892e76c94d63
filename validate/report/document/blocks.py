"""What a document is made of. All text in it is plain text, and never markup."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from validate.results.record import Verdict


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1
    anchor: str = ""  # made of letters, digits and hyphens
    verdict: Verdict | None = None
    appendix: bool = False
    number: str = ""
    kind: str = "heading"


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # in bold, before the text
    style: Literal["plain", "aside", "note"] = "plain"
    verdict: Verdict | None = None
    kind: str = "paragraph"


type Span = tuple[Literal["", "sub", "sup", "strong", "em", "code", "reference"], str]  # a reference holds an anchor


@dataclass(frozen=True)
class Prose:
    """A paragraph with emphasis or cross-references."""

    spans: list[Span]
    depth: int = 0  # of a list or a quotation that it is in
    marker: str = ""  # of the list item that it begins
    kind: str = "prose"


@dataclass(frozen=True)
class Items:
    texts: list[str]
    numbered: bool = False
    kind: str = "items"


@dataclass(frozen=True)
class Facts:
    pairs: list[tuple[str, str]]
    kind: str = "facts"


@dataclass(frozen=True)
class GridCell:
    text: str = ""
    detail: str = ""  # smaller, on a line of its own
    verdict: Verdict | None = None  # before the text
    style: Literal["plain", "code", "missed", "group"] = "plain"
    link: str = ""  # the anchor of a heading
    height: int = 1  # in rows; 0 for a cell that another covers
    width: int = 1  # in columns


@dataclass(frozen=True)
class Column:
    title: str
    numeric: bool = False
    wide: bool = False  # takes the room that the others leave


@dataclass(frozen=True)
class Grid:
    caption: str
    columns: list[Column]
    rows: list[list[GridCell]]
    anchor: str = ""
    number: str = ""
    kind: str = "grid"


@dataclass(frozen=True)
class Picture:
    caption: str
    file: str
    svg: str
    anchor: str = ""
    number: str = ""
    kind: str = "picture"


@dataclass(frozen=True)
class Formula:
    """One line of a set of equations. A further branch of the equation above has no name."""

    name: list[Span]
    value: list[Span]
    condition: list[Span]


@dataclass(frozen=True)
class Equations:
    lines: list[Formula]
    kind: str = "equations"


@dataclass(frozen=True)
class Verbatim:
    text: str
    kind: str = "verbatim"


@dataclass(frozen=True)
class Signatures:
    roles: list[str]
    fields: list[str]
    kind: str = "signatures"


type Block = Heading | Paragraph | Prose | Items | Facts | Grid | Picture | Equations | Verbatim | Signatures


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    started: str  # ISO 8601
    footer: str
    verdict: Verdict
    summary: list[Block] = field(default_factory=list)  # the first page
    body: list[Block] = field(default_factory=list)  # after the contents
    numbers: dict[str, str] = field(default_factory=dict)  # what a reference to each anchor reads

    @property
    def pictures(self) -> list[Picture]:
        return [block for block in self.body if isinstance(block, Picture)]


def notes(texts: Iterable[str]) -> list[Block]:
    return [Paragraph(text, style="note") for text in dict.fromkeys(texts)]


def numbered(blocks: Iterable[Block]) -> Iterator[Block]:
    """A table without a caption, as in the user's text, gets no number."""
    counts: Counter[str] = Counter()
    path, prefix = list[int](), ""
    for block in blocks:
        match block:
            case Heading(level=level):
                if block.appendix and not prefix:
                    path, prefix = [], "A"
                path = [*path[: level - 1], (path[level - 1] if len(path) >= level else 0) + 1]
                label = prefix + ".".join(map(str, path))
                yield replace(block, number=label, anchor=block.anchor or f"section-{label.replace('.', '-')}")
            case Grid() | Picture() if block.caption:
                counts[word := "Table" if isinstance(block, Grid) else "Figure"] += 1
                yield replace(
                    block, number=f"{word} {counts[word]}", anchor=block.anchor or f"{word.lower()}-{counts[word]}"
                )
            case _:
                yield block


def numbers_of(blocks: Iterable[Block]) -> dict[str, str]:
    return {each.anchor: each.number for each in blocks if isinstance(each, Heading | Grid | Picture) and each.number}
