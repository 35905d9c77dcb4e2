"""What commands print."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from l2s.core.errors import UserError
from l2s.core.text import number, printable

_WIDEST = 30  # a longer cell does not widen its column


def write(pieces: Iterable[str], out: Path | None) -> None:
    """UTF-8 text to standard output as it comes, or to a file, which is replaced only when all is there."""
    if out is not None:
        from l2s.files.tensors import write_atomically

        if not out.parent.is_dir():
            raise UserError(f"Cannot write {out}: there is no folder {out.parent}.")
        if out.is_dir():
            raise UserError(f"Cannot write {out}: it is a folder.")
        content = _encoded("".join(pieces))
        if out.is_symlink() or (
            out.exists() and not out.is_file()
        ):  # such as /dev/stdout: not ours to replace
            out.write_bytes(content)
        else:
            write_atomically(out, content)
        return
    for piece in pieces:
        sys.stdout.buffer.write(_encoded(printable(piece) if sys.stdout.isatty() else piece))
        sys.stdout.buffer.flush()


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # JSON can bring in half a character, as an escape


def score_table(rows: Mapping[str, Mapping[str, float]]) -> str:
    """A line for each metric and a column for each set of scores."""
    rows = {title: scores for title, scores in rows.items() if scores}
    metrics = dict.fromkeys(name for scores in rows.values() for name in scores)
    table = [["", *rows]]
    table += [
        [name, *(number(scores[name]) if name in scores else "" for scores in rows.values())]
        for name in metrics
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table]
    return "\n".join(lines) + "\n" if rows else ""


def text_table(title: str, rows: Sequence[Mapping[str, Any]]) -> str:
    """Rows of a user's text, with every character that is not plainly printed spelled out."""
    if not rows:
        return f"\n{title}: none\n"
    table = [list(rows[0])] + [
        [
            "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))
            for value in row.values()
        ]
        for row in rows
    ]
    widths = [min(max(map(len, column)), _WIDEST) for column in zip(*table, strict=True)]
    return f"\n{title}:\n" + "".join(
        "  " + "  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in table
    )


def summary(results: Mapping[str, Any]) -> str:
    """How `l2s train` ends."""
    columns = {"dev after warm-up": results["warmup"]}
    for split in ("dev", "test"):
        columns[split] = results[split]
        columns |= {
            f"{name} ({split})": scores for name, scores in results["baselines"].get(split, {}).items()
        }
    parts = [results.get("samples", ""), score_table(columns)]
    if results.get("reference_queries") is not None:
        parts.append(f"Training asked the reference in {results['reference_queries']:,} states.")
    parts.append(f"Run directory: {results['run']}\n")
    return "\n".join(part for part in parts if part)
