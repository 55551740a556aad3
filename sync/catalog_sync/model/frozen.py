"""Declares the values of which a run makes millions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

_Class = TypeVar("_Class", bound=type)

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform

    @dataclass_transform(frozen_default=True, order_default=True)
    def frozen(cls: _Class) -> _Class: ...

else:
    # Only mypy refuses assignments, because `frozen=True` makes each value three times slower to create.
    frozen = dataclass(order=True, unsafe_hash=True, slots=True)
