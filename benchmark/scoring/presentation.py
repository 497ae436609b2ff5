"""What every kind of result offers: its fields as plain values, and its metrics as a table."""

from typing import Any

import msgspec

from compbench.utils.markup import format_interval, html_table


class Presented:
    """A mixin for results, which provide `definitions` and the fields: a struct inherits fields from only one class."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields

    def metric_rows(self: Any) -> list[list[str]]:
        """Return the name, value, interval and meaning of each metric, as text."""
        return [
            [name, f"{getattr(self, name):z.3f}", format_interval(self.intervals[name]), definition.meaning]
            for name, definition in self.definitions.items()
        ]

    def __repr__(self: Any) -> str:
        return f"<Result of {self._title()}: score {self.score:.3f} ({format_interval(self.intervals['score'])})>"

    def _repr_html_(self) -> str:
        rows = [["metric", "value", "95% interval", "meaning"], *self.metric_rows()]
        return html_table(self._title(), rows, "<><<")

    def _title(self: Any) -> str:
        remarks = [self.kind] * (self.kind != "trained") + ["incomplete"] * (not self.complete)
        return ", ".join([f"{self.method} on {self.dataset}", *remarks])
