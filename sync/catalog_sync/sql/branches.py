"""Reads a template whose branches give different SQL."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import Script, read_script
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.results import Analysis
from catalog_sync.sql.value import Origin, Value, unite
from catalog_sync.templates.missing import UNSET, Rendering, marked_in, refusal


@dataclass(frozen=True)
class _UndecidedScript(Script):
    """SQL that missing values choose among. It is understood if every choice has the same outputs."""

    others: tuple[Script, ...] = ()
    deciding: str = ""

    def configured(self, **options: Any) -> Script:
        return replace(self, others=tuple(script.configured(**options) for script in self.others), **options)

    def analyse(self, shapes: Shapes = lambda name: None, values_only: bool = False) -> Analysis:
        first = super().analyse(shapes, values_only)
        for script in self.others:
            other = script.analyse(shapes, values_only)
            is_same = (other.outputs, other.has_rival_queries) == (first.outputs, first.has_rival_queries)
            if not is_same or _column_order(other) != _column_order(first):
                raise refusal(marked_in(self.deciding))
            first = replace(
                first,
                reads=first.reads | other.reads,
                unfollowed=first.unfollowed | other.unfollowed,
                escaped=first.escaped | other.escaped,
            )
        return first

    def variants(self) -> tuple[Script, ...]:
        return (*super().variants(), *self.others)


def _column_order(analysis: Analysis) -> list[str]:
    names: list[str] = []
    for output in analysis.outputs.values():
        names += [name for name, _ in output.row.walk()]
    return names


@dataclass(frozen=True)
class _NodeScript(Script):
    """A model of dbt or Dataform. It is made of what its full and incremental builds read, apart from itself."""

    builds: tuple[Script, ...] = ()
    this: TableName | None = None

    def configured(self, **options: Any) -> Script:
        return replace(self, builds=tuple(script.configured(**options) for script in self.builds), **options)

    def analyse(self, shapes: Shapes = lambda name: None, values_only: bool = False) -> Analysis:
        analyses = [script.analyse(shapes, values_only) for script in self.builds]
        full, *incremental = analyses
        outputs = {}
        for name, output in full.outputs.items():
            row = self._without_this(output.row)
            inputs = output.inputs
            for analysis in incremental:
                if other := analysis.outputs.get(name):
                    added = self._without_this(other.row)
                    row = unite(row, added.altered(rest=() if row.is_closed else added.rest), by_name=True)
                    inputs |= other.inputs
            outputs[name] = replace(output, row=row, inputs=inputs - {self.this})
        reads: set[Origin] = set()
        unfollowed: set[Origin] = set()
        for analysis in analyses:
            reads.update(origin for origin in analysis.reads if origin.table != self.this)
            unfollowed.update(origin for origin in analysis.unfollowed if origin.table != self.this)
        return replace(full, outputs=outputs, reads=frozenset(reads), unfollowed=frozenset(unfollowed))

    def variants(self) -> tuple[Script, ...]:
        return tuple(chain.from_iterable(build.variants() for build in self.builds))

    def _without_this(self, value: Value) -> Value:
        origins = frozenset(origin for origin in value.origins if origin.table != self.this)
        unsure = frozenset(origin for origin in value.unsure if origin.table != self.this)
        if origins == value.origins and unsure == value.unsure:
            return value
        fields = value.fields and {key: self._without_this(field) for key, field in value.fields.items()}
        rest = tuple(map(self._without_this, value.rest))
        return value.altered(origins=origins, unsure=unsure, is_copy=False, fields=fields, rest=rest)


def read_node(renderings: Sequence[Rendering], dialect: str, home: TableName, this: TableName) -> Script:
    full = [rendering for rendering in renderings if not rendering.is_incremental]
    incremental = [rendering for rendering in renderings if rendering.is_incremental]
    builds = tuple(read_branches(group, dialect, home) for group in (full, incremental) if group)
    this = replace(this, project=this.project or home.project)
    return _NodeScript(builds[0].statements, home, dialect, builds=builds, this=this)


def read_branches(renderings: Sequence[Rendering], dialect: str, home: TableName) -> Script:
    scripts, errors = [], []
    for rendering in renderings:
        try:
            scripts.append(_read_branch(rendering, dialect, home))
        except NotUnderstood as error:
            errors.append(error)
    if not (deciding := renderings[0].deciding):
        if errors:
            raise errors[0]
        return scripts[0]
    undecided = refusal(marked_in(deciding))
    if not errors:
        return _UndecidedScript(scripts[0].statements, home, dialect, others=tuple(scripts[1:]), deciding=deciding)
    # A fault of only some branches may be in one that is never taken.
    first = undecided if scripts else errors[0]
    needs: list[str] = []
    for failure in (first, *errors, undecided):
        needs += failure.needs
    raise NotUnderstood(str(first), first.cause, dict.fromkeys(needs))


def _read_branch(rendering: Rendering, dialect: str, home: TableName) -> Script:
    if not rendering.texts:
        raise refusal(marked_in(rendering.deciding))
    script = read_script(rendering.texts, dialect, home)
    text = rendering.texts[0].lower()
    # Only PIVOT makes a column's name from a string.
    if UNSET in text and "pivot" in text and (missing := marked_in(" ".join(script.columns()))):
        raise refusal(missing)
    return script
