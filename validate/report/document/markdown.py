"""The user's Markdown, as blocks. HTML in it stays text, and nothing that it links to is fetched."""

from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from validate.report.document.blocks import Block, Column, Grid, GridCell, Heading, Prose, Span, Verbatim


def from_markdown(text: str | None) -> Iterator[Block]:
    """Its headings go below that of its section."""
    root = SyntaxTreeNode(MarkdownIt("commonmark", {"html": False}).enable("table").parse(text or ""))
    top = min((node.tag for node in root.children if node.type == "heading"), default="")
    for node in root.children:
        if node.type == "heading":
            yield Heading(_plain(node), 2 if node.tag == top else 3)
        else:
            yield from _blocks(node, 0, "")


def _blocks(node: SyntaxTreeNode, depth: int, marker: str) -> Iterator[Block]:
    match node.type:
        case "paragraph" | "heading":
            yield Prose(list(_spans(node)), depth, marker)
        case "bullet_list" | "ordered_list":
            for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                for place, child in enumerate(item.children):
                    yield from _blocks(
                        child, depth + 1, "" if place else "•" if node.type == "bullet_list" else f"{number}."
                    )
        case "blockquote":
            yield from (block for child in node.children for block in _blocks(child, depth + 1, ""))
        case "fence" | "code_block":
            yield Verbatim(node.content.rstrip("\n"))
        case "table":
            head, *rows = (row.children for part in node.children for row in part.children)
            columns = [Column(_plain(cell), "right" in str(cell.attrs.get("style"))) for cell in head]
            yield Grid("", columns, [[GridCell(_plain(cell)) for cell in row] for row in rows])


def _spans(node: SyntaxTreeNode) -> Iterator[Span]:
    for child in node.children:
        match child.type:
            case "strong" | "em":
                yield "strong" if child.type == "strong" else "em", _plain(child)
            case "code_inline":
                yield "code", child.content
            case "softbreak" | "hardbreak":
                yield "", " "
            case "link" | "image":
                words, address = _plain(child), child.attrs.get("href") or child.attrs.get("src")
                yield "", words if words == address else f"{words} ({address})"
            case "inline":
                yield from _spans(child)
            case _:
                yield "", child.content


def _plain(node: SyntaxTreeNode) -> str:
    return "".join(text for _, text in _spans(node))
