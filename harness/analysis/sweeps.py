"""The entries that a `matrix` made, and their variables as columns of the tables."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from harness.analysis.cells import CellResult

Setting = bool | int | float | str
KINDS = ("model", "benchmark")
_DTYPES = {
    frozenset({int}): "Int64",
    frozenset({bool}): "boolean",
    frozenset({float}): "float",
    frozenset({int, float}): "float",
}


@dataclass(frozen=True)
class Sweep:
    kind: str
    """`model` or `benchmark`."""
    name: str
    entries: Mapping[str, Mapping[str, Setting]]
    """Each entry's variables, by its name."""

    @property
    def label(self) -> str:
        """The name without the parts that tell its entries apart, such as `-n={n}` or `-{n}`."""
        label = self.name
        for variable in map(re.escape, self.varied):
            label = re.sub(rf"[-_ ]?({variable}=)?\{{{variable}\}}", "", label)
        return label.strip("-_ ") or "-".join(self.varied)

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.entries.values() for name in own))

    @property
    def varied(self) -> list[str]:
        """The variables that take several values."""
        return [name for name in self.variables if len(self.settings(name)) > 1]

    def settings(self, variable: str) -> list[Setting]:
        """The variable's values: numbers in rising order, then the rest in the suite's."""
        found = dict.fromkeys(own[variable] for own in self.entries.values() if variable in own)
        return [*sorted(filter(is_number, found)), *(x for x in found if not is_number(x))]

    def lines(self, variable: str) -> dict[str, dict[str, Setting]]:
        """For each setting of the other variables, its entries and their values of this one."""
        lines: dict[str, dict[str, Setting]] = defaultdict(dict)
        others, order = [name for name in self.varied if name != variable], self.settings(variable)
        having = [entry for entry, own in self.entries.items() if variable in own]
        for entry in sorted(having, key=lambda entry: order.index(self.entries[entry][variable])):
            own = self.entries[entry]
            label = ", ".join(f"{name} = {written(own[name])}" for name in others if name in own)
            lines[label][entry] = own[variable]
        return lines


def is_number(setting: Setting) -> bool:
    return not isinstance(setting, bool | str)


def written(setting: Setting) -> str:
    if isinstance(setting, bool):
        return str(setting).lower()
    return f"{setting:g}" if isinstance(setting, float) else str(setting)


def find_sweeps(cells: Iterable[CellResult]) -> list[Sweep]:
    found: dict[tuple[str, str], dict[str, Mapping[str, Setting]]] = defaultdict(dict)
    for cell in (cell for cell in cells if cell.stored):
        for kind in KINDS:
            if (info := getattr(cell.record, kind)).sweep is not None:
                found[kind, info.sweep][getattr(cell, kind)] = info.variables
    return [
        Sweep(kind, name, found[kind, name]) for own in KINDS for kind, name in found if kind == own
    ]


def with_variables(
    table: pd.DataFrame, sweeps: Iterable[Sweep], taken: Collection[str]
) -> pd.DataFrame:
    """A column for each variable. One whose name is not free becomes, say, `model.rank`."""
    columns: dict[tuple[str, str], dict[str, Setting]] = defaultdict(dict)
    for sweep in sweeps:
        for entry, own in sweep.entries.items():
            for name, setting in own.items():
                columns[sweep.kind, name][entry] = setting
    added = {}
    for (kind, name), settings in columns.items():
        clashes = name in taken or all((each, name) in columns for each in KINDS)
        dtype = _DTYPES.get(frozenset(map(type, settings.values())), "object")
        values = pd.Series([settings.get(entry) for entry in table[kind]], table.index, dtype)
        added[f"{kind}.{name}" if clashes else name] = values
    return pd.concat([table, pd.DataFrame(added)], axis=1) if added else table
