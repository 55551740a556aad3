"""The only loop that reads, plans, writes, verifies and retries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Thread

from catalog_sync.model.change import Change, Conflict, Documents, Plan, Refused, Store, Stored, Write
from catalog_sync.model.problem import Effect, Exit, Problem, listing

BATCH = 200  # documents in one of the server's transactions
ATTEMPTS = 5

_OVERTAKEN = Problem(
    "overtaken",
    "Somebody edited the same text just after it was published. Theirs was left.",
    "See it with `catalog-sync plan`.",
    level="warning",
    effect=Effect.DRIFT,
)

Planner = Callable[[Documents], Plan]


@dataclass
class Result:
    urn: str
    stored: Documents = field(default_factory=dict)  # as last read
    changes: list[Change] = field(default_factory=list)  # those that were read back
    problems: Sequence[Problem] = ()
    failure: Problem | None = None

    @property
    def all_problems(self) -> Sequence[Problem]:
        return [self.failure] if self.failure else self.problems


def converge(store: Store, documents: Sequence[str], planners: Mapping[str, Planner]) -> Iterator[Result]:
    """Write until no planner wants more. This raises only if the service is down or refuses everything."""
    urns = list(planners)
    parts = (urns[start : start + store.group] for start in range(0, len(urns), store.group))
    groups = (_Group(store, documents, planners, part) for part in parts)
    group = next(groups, None)
    while group:
        yield from group.run(following := next(groups, None))
        group = following


def read_in_batches(store: Store, documents: Sequence[str], urns: Sequence[str]) -> Iterator[Result]:
    """Read without writing. An id that the service refuses fails alone."""
    return converge(store, documents, dict.fromkeys(urns, lambda stored: Plan()))


class _Group:
    def __init__(
        self, store: Store, documents: Sequence[str], planners: Mapping[str, Planner], urns: list[str]
    ) -> None:
        self._store, self._documents, self._planners = store, documents, planners
        self._open = {urn: Result(urn) for urn in urns}
        self._sent: dict[str, Sequence[Write]] = {}
        self._conflicted: set[str] = set()
        self._ahead: Future[dict[str, Refused]] | None = None

    def run(self, following: "_Group | None") -> Iterator[Result]:
        for attempt in range(ATTEMPTS + 1):
            yield from self._fail(self._ahead.result() if self._ahead and not attempt else self._read_all())
            if following and not attempt and self._store.reads_ahead:
                following.read_ahead()
            for urn, result in list(self._open.items()):
                plan = self._planners[urn](result.stored)
                if self._overtaken(result, plan):
                    plan = Plan((), (*plan.problems, _OVERTAKEN))
                self._confirm(result, plan)
                result.problems, self._sent[urn] = plan.problems, plan.writes
                if plan.writes and attempt == ATTEMPTS:
                    result.failure = Conflict().problem if urn in self._conflicted else _not_stored(plan)
                if result.failure or not plan.writes:
                    yield self._open.pop(urn)
            if not self._open:
                return
            # A first conflict is most likely one edit or a lost reply, and reading again is cheaper than splitting.
            errors: dict[str, Refused] = {}
            for batch in self._batches():
                errors |= _isolate(batch, self._write, split_conflicts=attempt > 0)
            self._conflicted = {urn for urn, error in errors.items() if isinstance(error, Conflict)}
            yield from self._fail({urn: error for urn, error in errors.items() if urn not in self._conflicted})

    def read_ahead(self) -> None:
        """Start the first read, so that the server works while the group before this one is planned."""

        def read(future: Future[dict[str, Refused]]) -> None:
            try:
                future.set_result(self._read_all())
            except Exception as error:
                future.set_exception(error)

        self._ahead = Future()
        # Not an executor's thread, which Python would wait for after Ctrl-C.
        Thread(target=read, args=[self._ahead], daemon=True).start()

    def _read_all(self) -> dict[str, Refused]:
        return _isolate(list(self._open), self._read)

    def _read(self, urns: Sequence[str]) -> None:
        stored = self._store.read(urns, self._documents)
        for urn in urns:
            self._open[urn].stored = stored[urn]

    def _write(self, urns: Sequence[str]) -> None:
        self._store.write([write for urn in urns for write in self._sent[urn]])

    def _batches(self) -> Iterator[list[str]]:
        """Group the writes. An entity's stay together, so that a killed run never leaves half a table."""
        batch: list[str] = []
        size = 0
        for urn in self._open:
            if batch and size + len(self._sent[urn]) > BATCH:
                yield batch
                batch, size = [], 0
            batch.append(urn)
            size += len(self._sent[urn])
        yield batch

    def _overtaken(self, result: Result, plan: Plan) -> bool:
        """Tell whether all that is left to do is to undo edits that somebody made after our write."""
        sent = () if result.urn in self._conflicted else self._sent.get(result.urn, ())
        edited = (one for one in sent if _version(result.stored.get(one.document)) > _version(one.old) + 1)
        replaced = {(change.kind, change.column): change.old for write in edited for change in write.changes}
        left = [change for write in plan.writes for change in write.changes]
        # The old value again is no edit: the UI wrote back what it had read before our write.
        return bool(left) and all(replaced.get((one.kind, one.column), one.old) != one.old for one in left)

    def _confirm(self, result: Result, plan: Plan) -> None:
        """Count the changes that the read just made shows. A reply proves nothing: neither a 200 nor a conflict."""
        still_wanted = {(change.kind, change.column) for write in plan.writes for change in write.changes}
        for write in self._sent.get(result.urn, ()):
            now = result.stored.get(write.document)
            if now and (now.value == write.new or (now != write.old and result.urn not in self._conflicted)):
                result.changes += [c for c in write.changes if (c.kind, c.column) not in still_wanted]

    def _fail(self, errors: Mapping[str, Refused]) -> Iterator[Result]:
        for urn, error in errors.items():
            self._open[urn].failure = error.problem
            yield self._open.pop(urn)


def _version(stored: Stored | None) -> int:
    """Return 0 for a version that is no number, such as an etag."""
    return int(version) if stored and (version := stored.version or "1").isdigit() else 0


def _isolate(
    urns: Sequence[str], action: Callable[[Sequence[str]], None], split_conflicts: bool = True
) -> dict[str, Refused]:
    """Halve a refused request until what is refused stands alone."""
    errors: dict[str, Refused] = {}
    # Both halves are tried before either is halved again, so that one bad table never looks like an outage.
    parts = [urns] if urns else []
    for part in parts:
        try:
            action(part)
        except Refused as error:
            if len(part) == 1 or (isinstance(error, Conflict) and not split_conflicts):
                errors |= dict.fromkeys(part, error)
            else:
                parts += [part[: len(part) // 2], part[len(part) // 2 :]]
    return errors


def _not_stored(plan: Plan) -> Problem:
    message = f"The catalog accepted {listing(write.document for write in plan.writes)}, but reads back something else."
    fix = "The server's log says why it dropped or changed the write. A server older than the SDK trims fields."
    return Problem("catalog-not-stored", message, fix, exit_code=Exit.SERVICE)
