"""Shortens a long list of findings to what a reviewer reads first, for every format."""

from collections import defaultdict
from dataclasses import replace
from itertools import accumulate, chain, zip_longest

from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Problem, listing

_ROOM_PER_PLACE = 35  # characters. Of longer names, fewer are shown


def in_turns(problems: list[Problem]) -> list[Problem]:
    """Let the kinds of problem take turns, errors first, so that a flood of one kind cannot hide another."""
    by_effect: defaultdict[Effect | None, list[Problem]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: problem.level != "error"):
        by_effect[problem.effect].append(problem)
    return list(filter(None, chain.from_iterable(zip_longest(*by_effect.values()))))


def joined_losses(problems: list[Problem], most: int) -> list[Problem]:
    """Make one problem of three or more that take the same protection away. It names `most` of the places."""
    by_cause: defaultdict[str, list[Problem]] = defaultdict(list)
    for problem in problems:
        by_cause[problem.cause or problem.message].append(problem)
    joined = []
    for cause, group in by_cause.items():
        places = [problem.value.place_in(problem.subject) for problem in group if problem.value]
        if len(places) > 2:
            fitting = sum(length <= most * _ROOM_PER_PLACE for length in accumulate(map(len, places[:most])))
            message = f"Each of {listing(places, max(fitting, 1))} {cause}."
            joined.append(replace(group[0], message=message, location=None))
        else:
            joined += group
    return joined
