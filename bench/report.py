"""Figures as text: spreads, Markdown tables, and the rows that are judged against a target."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from harness import verdict


def figure(value: float) -> str:
    """A whole number, or three significant digits of a small one."""
    return f"{value:,.0f}" if value >= 99.95 or value == 0 else f"{value:#.3g}"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, then the range if there is more than one value."""
    middle = f"{figure(median(values))} {unit}".rstrip()
    if len(values) == 1:
        return middle
    return f"{middle} ({figure(min(values))} to {figure(max(values))})"


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """One median over the other."""
    return median(ours) / median(theirs)


def print_table(title: str, rows: Sequence[Sequence[str]], method: str = "") -> None:
    """A table in Markdown, whose first row is its head."""
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    print(f"\n## {title}\n", head, "|---" * len(rows[0]) + "|", *body, sep="\n", flush=True)
    if method:
        print(f"\n{method}", flush=True)


class Target(NamedTuple):
    """What a row must reach. `is_met` is None for a row that only informs."""

    words: str = ""
    is_met: bool | None = None


def at_least(times: float, ours: Sequence[float], theirs: Sequence[float]) -> Target:
    """A floor under the ratio."""
    return Target(f"at least {times}", ratio(ours, theirs) >= times)


def at_most(times: float, ours: Sequence[float], theirs: Sequence[float]) -> Target:
    """A ceiling over the ratio."""
    return Target(f"at most {times}", ratio(ours, theirs) <= times)


class Row(NamedTuple):
    """Our figure in each round, beside that of etcd or of another peer."""

    work: str
    unit: str
    ours: Sequence[float]
    theirs: Sequence[float]
    target: Target
    remark: str = ""

    def cells(self) -> list[str]:
        """As `print_targets` heads them."""
        words, is_met = self.target
        return [
            self.work,
            spread(self.ours, self.unit),
            spread(self.theirs, self.unit),
            figure(ratio(self.ours, self.theirs)),
            words,
            "" if is_met is None else verdict(is_met),
            self.remark,
        ]


def print_targets(title: str, rows: Sequence[Row]) -> None:
    """The rows, each with its verdict."""
    head = ["Work", "SplitBFT", "Beside", "Ratio", "Target", "Verdict", "Remarks"]
    print_table(title, [head, *(row.cells() for row in rows)])
