"""The only loop that reads, plans, writes, verifies and retries."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Thread

from catalog_sync.model.change import Change, Conflict, Documents, Plan, Refused, Store, Stored, Write
from catalog_sync.model.problem import Exit, Problem, listing

BATCH = 200  # documents in one of the server's transactions
ATTEMPTS = 5

_OVERTAKEN = Problem(
    "overtaken",
    "Somebody edited the same text just after it was published. Theirs was left.",
    "See it with `catalog-sync plan`.",
    level="warning",
)

Planner = Callable[[Documents], Plan]


@dataclass
class EntityResult:
    """What `converge` did to one entity."""

    urn: str
    stored: Documents = field(default_factory=dict)  # as last read
    changes: list[Change] = field(default_factory=list)  # those that were read back
    problems: Sequence[Problem] = ()
    failure: Problem | None = None

    @property
    def all_problems(self) -> Sequence[Problem]:
        return [self.failure] if self.failure else self.problems


def converge(store: Store, documents: Sequence[str], planners: Mapping[str, Planner]) -> Iterator[EntityResult]:
    """Write until no planner wants more. This raises only if the service is down or refuses everything."""
    groups = _groups(store, documents, planners)
    group = next(groups, None)
    while group:
        following = next(groups, None)
        yield from group.run(following)
        group = following


def read_in_batches(store: Store, documents: Sequence[str], urns: Sequence[str]) -> Iterator[EntityResult]:
    """Read without writing. An id that the service refuses fails alone."""
    return converge(store, documents, dict.fromkeys(urns, lambda stored: Plan()))


def _groups(store: Store, documents: Sequence[str], planners: Mapping[str, Planner]) -> Iterator["_Group"]:
    urns = list(planners)
    store.expect(urns)
    for start in range(0, len(urns), store.group):
        yield _Group(store, documents, planners, urns[start : start + store.group])


class _Group:
    """The entities that are in memory together, on their way through the loop."""

    def __init__(
        self, store: Store, documents: Sequence[str], planners: Mapping[str, Planner], urns: list[str]
    ) -> None:
        self._store = store
        self._documents = documents
        self._planners = planners
        self._unfinished = {urn: EntityResult(urn) for urn in urns}
        self._sent: dict[str, Sequence[Write]] = {}
        self._conflicted: set[str] = set()
        self._ahead: Future[dict[str, Refused]] | None = None

    def run(self, following: "_Group | None") -> Iterator[EntityResult]:
        for attempt in range(ATTEMPTS + 1):
            is_first = attempt == 0
            refused = self._ahead.result() if is_first and self._ahead else self._read_all()
            yield from self._fail(refused)
            if is_first and following and self._store.reads_ahead:
                following.read_ahead()
            for urn, result in list(self._unfinished.items()):
                plan = self._planners[urn](result.stored)
                if self._is_overtaken(result, plan):
                    plan = Plan((), (*plan.problems, _OVERTAKEN))
                self._confirm(result, plan)
                result.problems = plan.problems
                self._sent[urn] = plan.writes
                if plan.writes and attempt == ATTEMPTS:
                    result.failure = Conflict().problem if urn in self._conflicted else _not_stored(plan)
                if result.failure or not plan.writes:
                    yield self._unfinished.pop(urn)
            if not self._unfinished:
                return
            # A first conflict is most likely one edit or a lost reply, and reading again is cheaper than splitting.
            errors: dict[str, Refused] = {}
            for batch in self._batches():
                errors |= _isolate_refusals(batch, self._write, split_conflicts=not is_first)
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
        return _isolate_refusals(list(self._unfinished), self._read)

    def _read(self, urns: Sequence[str]) -> None:
        stored = self._store.read(urns, self._documents)
        for urn in urns:
            self._unfinished[urn].stored = stored[urn]

    def _write(self, urns: Sequence[str]) -> None:
        self._store.write([write for urn in urns for write in self._sent[urn]])

    def _batches(self) -> Iterator[list[str]]:
        """Group the writes. An entity's stay together, so that a killed run never leaves half a table."""
        batch: list[str] = []
        size = 0
        for urn in self._unfinished:
            if batch and size + len(self._sent[urn]) > BATCH:
                yield batch
                batch = []
                size = 0
            batch.append(urn)
            size += len(self._sent[urn])
        yield batch

    def _is_overtaken(self, result: EntityResult, plan: Plan) -> bool:
        """Tell whether all that is left to do is to undo edits that somebody made after our write."""
        if result.urn in self._conflicted:
            return False
        replaced = {}  # the values that we wrote over, in documents that have been written again since
        for write in self._sent.get(result.urn, ()):
            if _version(result.stored.get(write.document)) > _version(write.old) + 1:
                for change in write.changes:
                    replaced[change.kind, change.column] = change.old
        remaining = _changes_in(plan)
        # The old value again is no edit: the UI wrote back what it had read before our write.
        return bool(remaining) and all(
            replaced.get((change.kind, change.column), change.old) != change.old for change in remaining
        )

    def _confirm(self, result: EntityResult, plan: Plan) -> None:
        """Count the changes that the read just made shows. A reply proves nothing: neither a 200 nor a conflict."""
        still_wanted = {(change.kind, change.column) for change in _changes_in(plan)}
        for write in self._sent.get(result.urn, ()):
            now = result.stored.get(write.document)
            if now and (now.value == write.new or (now != write.old and result.urn not in self._conflicted)):
                result.changes += [
                    change for change in write.changes if (change.kind, change.column) not in still_wanted
                ]

    def _fail(self, errors: Mapping[str, Refused]) -> Iterator[EntityResult]:
        for urn, error in errors.items():
            self._unfinished[urn].failure = error.problem
            yield self._unfinished.pop(urn)


def _changes_in(plan: Plan) -> list[Change]:
    return [change for write in plan.writes for change in write.changes]


def _version(stored: Stored | None) -> int:
    """Return a document's version as a number. It is 0 if there is no document, or for an etag."""
    if stored is None:
        return 0
    version = stored.version or "1"
    return int(version) if version.isdigit() else 0


def _isolate_refusals(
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
                middle = len(part) // 2
                parts += [part[:middle], part[middle:]]
    return errors


def _not_stored(plan: Plan) -> Problem:
    message = f"The catalog accepted {listing(write.document for write in plan.writes)}, but reads back something else."
    fix = "The server's log says why it dropped or changed the write. A server older than the SDK trims fields."
    return Problem("catalog-not-stored", message, fix, exit_code=Exit.SERVICE)
