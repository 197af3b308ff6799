"""Markdown tables."""

from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Columns of numbers are aligned to the right."""
    columns = zip(*rows, strict=True) if rows else [() for _ in header]
    are_numbers = (all(str(cell)[:1].isdigit() for cell in own) for own in columns)
    rule = "|" + "".join("--:|" if numbers else "---|" for numbers in are_numbers)
    head, *lines = (f"| {' | '.join(map(str, row))} |" for row in [header, *rows])
    return "\n".join([head, rule, *lines])
