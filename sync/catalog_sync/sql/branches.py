"""Reads a template whose branches give different SQL."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import Analysis, Script, read_script
from catalog_sync.sql.missing import Rendering, marked_in, refusal
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.value import UNSET, NotUnderstood


@dataclass(frozen=True)
class _Undecided(Script):
    """SQL that missing values choose among. It is understood if every choice has the same outputs."""

    others: tuple[Script, ...] = ()
    deciding: str = ""

    def analyse(self, shapes: Shapes = lambda name: None) -> Analysis:
        first = super().analyse(shapes)
        for other in (script.analyse(shapes) for script in self.others):
            if replace(other, reads=first.reads) != first or _order(other) != _order(first):
                raise refusal(marked_in(self.deciding))
            first = replace(first, reads=first.reads | other.reads)
        return first


def _order(analysis: Analysis) -> list[str]:
    return [name for output in analysis.outputs.values() for name, _ in output.row.walk()]


def read_branches(renderings: Sequence[Rendering], dialect: str, home: TableName) -> Script:
    scripts, errors = [], []
    for rendering in renderings:
        try:
            scripts += [_read(rendering, dialect, home)]
        except NotUnderstood as error:
            errors.append(error)
    if not (deciding := renderings[0].deciding):
        if errors:
            raise errors[0]
        return scripts[0]
    undecided = refusal(marked_in(deciding))
    if not errors:
        return _Undecided(scripts[0].statements, home, others=tuple(scripts[1:]), deciding=deciding)
    # A fault of only some branches may be in one that is never taken.
    first = undecided if scripts else errors[0]
    needs = dict.fromkeys(need for error in (first, *errors, undecided) for need in error.needs)
    raise NotUnderstood(str(first), first.cause, needs)


def _read(rendering: Rendering, dialect: str, home: TableName) -> Script:
    if not rendering.texts:
        raise refusal(marked_in(rendering.deciding))
    script, text = read_script(rendering.texts, dialect, home), rendering.texts[0].lower()
    # Only PIVOT makes a column's name from a string.
    if UNSET in text and "pivot" in text and (missing := marked_in(" ".join(script.columns()))):
        raise refusal(missing)
    return script
