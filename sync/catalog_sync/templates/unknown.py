"""A value that a template lacks. Whatever is made from it is unknown too, and a test of it is tried both ways."""

from collections.abc import Iterable, Iterator
from typing import Any

from catalog_sync.templates.missing import MissingValue, marked_in, refusal


class Choices:
    """Answers a template's questions about unknown values, differently in each rendering, until all are tried."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.missing: dict[MissingValue, None] = {}  # all that any question was about
        self.answers: dict[str, bool] = {}
        self._planned: list[bool] = []

    def ask(self, question: str, missing: Iterable[MissingValue]) -> bool:
        self.missing |= dict.fromkeys(missing)
        position = len(self.answers)
        answer = self._planned[position] if position < len(self._planned) else True
        return self.answers.setdefault(question, answer)

    def advance(self) -> bool:
        """Prepare the next combination of answers. After the last one, start again and return False."""
        given = list(self.answers.values())
        self.answers = {}
        while given and not given[-1]:
            given.pop()
        self._planned = [*given[:-1], False] if given else []
        return bool(given)


class Unknown:
    """Stands for a value that a template lacks.

    Its attributes start with an underscore, so that they hide none of that value's.
    """

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, choices: Choices, missing: Iterable[MissingValue], expression: str = "") -> None:
        """`expression` tells what was done to the missing values, so that equal questions get equal answers."""
        self._choices = choices
        self._missing = tuple(dict.fromkeys(missing))
        self._expression = expression
        self._is_negated = False

    def _derived(self, *steps: Any) -> "Unknown":
        shown = [(step._expression, step._missing) if isinstance(step, Unknown) else step for step in (self, *steps)]
        return Unknown(self._choices, missing_in(self, *steps), repr(shown))

    def __getitem__(self, key: Any) -> "Unknown":
        if self._expression or not isinstance(key, str) or marked_in(key):
            return self._derived("item", key)
        return Unknown(self._choices, [self._missing[0].child(key)])

    def __call__(self, *arguments: Any, **keywords: Any) -> "Unknown":
        return self._derived("call", *arguments, keywords)

    def __repr__(self) -> str:
        return "".join(missing.mark for missing in self._missing)

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __index__(self) -> int:
        raise refusal(self._missing)

    def __bool__(self) -> bool:
        return self._choices.ask(repr((self._expression, self._missing)), self._missing) != self._is_negated

    def __iter__(self) -> Iterator["Unknown"]:
        """Yield one item or two, which shows whether their number matters."""
        length = 1 if self._derived("has one item") else 2
        return iter([self[index] for index in range(length)])

    def __contains__(self, item: Any) -> bool:
        return bool(self._derived("has", item))

    def __eq__(self, other: object) -> Any:
        return self._derived("==", other)

    def __ne__(self, other: object) -> Any:
        opposite = self == other
        opposite._is_negated = True
        return opposite

    def __lt__(self, other: Any) -> Any:
        return self._derived("<", other)

    def __le__(self, other: Any) -> Any:
        return self._derived("<=", other)

    def __gt__(self, other: Any) -> Any:
        return self._derived(">", other)

    def __ge__(self, other: Any) -> Any:
        return self._derived(">=", other)


def missing_in(*values: Any) -> list[MissingValue]:
    """List what these values lack, whether they are unknown or are text with an unknown part."""
    missing = []
    for value in values:
        if isinstance(value, Unknown | str):
            missing += marked_in(str(value))
    return missing
