"""One run: its targets, its report, and the bookkeeping that every stage shares."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from catalog_sync.catalog.journal import Journaled
from catalog_sync.catalog.overlay import Overlay
from catalog_sync.catalog.store import Store, Versioned
from catalog_sync.model.change import Change, Json
from catalog_sync.model.packed import PackedColumns
from catalog_sync.model.problem import EXPECTED, ConfigError, Exit, Location, Problem, SyncError, count, problems_of
from catalog_sync.model.report import Mode, Report, Status, TableResult, new_run_id
from catalog_sync.model.table import Table, Target
from catalog_sync.model.warehouse import COMMENTS
from catalog_sync.pipeline.services import Context
from catalog_sync.repo.baseline import baseline_path, load_baseline, save_baseline
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.files import read_file
from catalog_sync.repo.graph import Graph
from catalog_sync.repo.inventory import Inventory
from catalog_sync.repo.workspace import START_OVER
from catalog_sync.rules.ratchet import Ratchet
from catalog_sync.rules.structure import is_unfit

UNPACKED_COLUMNS = 200_000  # past these, memory matters more than the time to unpack


@dataclass
class Item:
    target: Target
    table: Table
    result: TableResult


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def borrowed_digest(table: Table) -> str:
    """Hash what a sidecar takes from other files: its directory's defaults, and shared text."""
    shared = [text.value for text in table.descriptions().values() if text.typed]
    lists = {name: [(one.value, one.detail) for one in members] for name, members in table.lists.items()}
    return digest(repr((table.name, lists, [text.value for text in table.values.values()], shared)).encode())


class Run:
    def __init__(self, context: Context, report: Report, update_baseline: bool = False) -> None:
        self._update_baseline = update_baseline
        self.context, self.report = context, report
        self.inventory = Inventory(context)
        self.graph = Graph(context, self.inventory)
        self.rebuilt: list[Model] = []  # the selected models whose SQL counts as changed
        self.items: list[Item] | None = None
        self._stage, self._columns = "", 0
        self._stores: dict[Versioned, Overlay | Journaled] = {}

    @classmethod
    def start(cls, context: Context, mode: Mode = "run", update_baseline: bool = False) -> "Run":
        return cls(context, Report(new_run_id(), mode, context.local), update_baseline)

    @classmethod
    def resume(cls, context: Context) -> "Run":
        """Go on, in a later command, with the run that `validate` started."""
        report = context.workspace.load_report()
        if report.mode == "plan":
            raise ConfigError("stage-order", "The last run was a plan, which no stage continues.", START_OVER)
        if report.stages.get("validate") != "done":
            raise SyncError(
                "stage-order",
                "`validate` did not pass, so nothing may be written.",
                "Mend the files, and run it again.",
            )
        # A run that began on the embedded catalog never strays into the real one.
        context.local = report.local = context.local or report.local
        return cls(context, report)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Leaves a report that tells the truth however the stage ends, even if the process is killed."""
        self._stage = name
        self.report.begin(name)
        self._save()
        status: Status = "failed"
        try:
            yield
            has_errors = any(p.level == "error" and p.stage == name for p in self.report.problems)
            status = "done" if not has_errors else "failed" if name == "validate" else "partial"
        except (Exception, KeyboardInterrupt) as error:
            self.add(*problems_of(error))
            if not isinstance(error, EXPECTED):
                logging.getLogger(__name__).critical("Unexpected failure", exc_info=True)
        finally:
            self.report.stages[name] = status
            self._save()

    def _save(self) -> None:
        self.report.settle()
        self.context.workspace.save_report(self.report)

    def add(self, *problems: Problem, item: Item | None = None) -> None:
        redact = self.context.secrets.redact
        for problem in problems:
            if item:
                problem = replace(
                    problem, subject=str(item.target.name), location=problem.location or item.table.location
                )
            self.report.problems.append(replace(problem, message=redact(problem.message), stage=self._stage))

    @cached_property
    def ratchet(self) -> Ratchet:
        path = baseline_path(self.context.config_path)
        return Ratchet(load_baseline(self.context.root, path), path, self._update_baseline)

    def save_baseline(self) -> None:
        """Only after a clean run: one that failed has not seen every violation."""
        if self._update_baseline and self.report.exit_code == Exit.DONE:
            save_baseline(self.context.root, self.ratchet.path, self.ratchet.baseline)
            entries = sum(len(columns) for tables in self.ratchet.baseline.values() for columns in tables.values())
            self.add(
                Problem(
                    "baseline-updated",
                    f"{self.ratchet.path} lists {count(entries, 'violation')}.",
                    "Commit it.",
                    level="notice",
                )
            )

    def events(self) -> list[Json]:
        events = (event for store in self._stores.values() if isinstance(store, Overlay) for event in store.events())
        return [event for event in events if event["aspectName"] != COMMENTS]

    def kept(self, table: Table) -> Table:
        """For holding until the run ends."""
        self._columns += len(table.columns)
        return replace(table, columns=PackedColumns(table.columns)) if self._columns > UNPACKED_COLUMNS else table

    def stamped(self, changes: list[Change]) -> list[Change]:
        return [replace(change, stage=self._stage) for change in changes]

    def catalog(self, template: str) -> Store:
        return self._wrapped(*self.context.catalog(template))

    def comments(self, template: str) -> Versioned:
        """The warehouse's own descriptions."""
        return self._wrapped(self.context.platform(template).id, self.context.warehouse(template).comments)

    def _wrapped(self, address: str, real: Versioned) -> Overlay | Journaled:
        if real not in self._stores:
            if self.report.mode == "plan":
                self._stores[real] = Overlay(real)
            else:
                journal = self.context.workspace.folder("runs") / f"{self.report.run_id}.jsonl"
                self._stores[real] = Journaled(real, journal, address, self.context.secrets)
        return self._stores[real]

    def by_template(self) -> dict[str, dict[str, Item]]:
        """The run's items by template and URN, named with this command's environment."""
        if self.items is None:
            results = {result.yml_path: result for result in self.report.tables}
            targets = self.context.workspace.load_targets()
            self.items = [Item(target, self._reload(target), results[target.yml_path]) for target in targets]
        groups: defaultdict[str, dict[str, Item]] = defaultdict(dict)
        for item in list(self.items):
            try:
                self._rename(item)
                if groups[item.target.template].setdefault(item.target.urn, item) is not item:
                    raise SyncError("duplicate-table", f"Two sidecars describe {item.target.name}.", "Keep one.")
            except ConfigError:
                raise
            except SyncError as error:  # what `validate` could not see without the variables
                self.add(error.problem, item=item)
                self.items.remove(item)
        if groups:
            places = {(item.target.template, item.target.project_id) for item in self.items}
            self.report.scopes = sorted(
                {self.context.platform(template).scope(project) for template, project in places}
            )
        return groups

    def _reload(self, target: Target) -> Table:
        content = read_file(self.context.root, target.yml_path)
        table, problems = self.context.sidecar(target.yml_path, content)
        if table is None or is_unfit(problems) or digest(content) != target.yml_sha256:
            raise SyncError(
                "stage-order", "This changed after it was validated.", START_OVER, Location(target.yml_path)
            )
        if target.borrowed_sha256 not in ("", borrowed_digest(table)):
            message = "This sidecar's shared text or defaults changed after it was validated."
            raise SyncError("stage-order", message, START_OVER, Location(target.yml_path))
        return self.kept(table)

    def _rename(self, item: Item) -> None:
        """A workflow may set the project or `env` only for the steps that need it, and not for `validate`."""
        platform = self.context.named_platform(item.target.template)
        name = platform.name(item.table)
        urn = platform.urn(name)
        if item.result.ingestion and urn != item.result.urn:
            message = f"This run ingested {item.result.urn}, but the environment now leads to {urn}."
            raise ConfigError("stage-order", message, "Give every stage the same variables.")
        item.target = replace(item.target, project_id=name.project, urn=urn)
        item.result.name, item.result.urn = str(name), urn
        item.result.url = self.context.page_of(item.target.template, urn)
