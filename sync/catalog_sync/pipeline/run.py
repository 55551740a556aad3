"""One run: its tables, its report, and where its writes go."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from functools import cached_property, partial

from catalog_sync.catalog.comments import WarehouseComments
from catalog_sync.catalog.journal import Journaled
from catalog_sync.catalog.overlay import Overlay
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.model.change import Json, Store
from catalog_sync.model.ids import readable
from catalog_sync.model.packed import Packed
from catalog_sync.model.problem import ConfigError, Exit, Location, Problem, SyncError, count, has_errors
from catalog_sync.model.results.report import Mode, Report, new_run_id
from catalog_sync.model.table import Table, Target
from catalog_sync.model.warehouse import COMMENTS
from catalog_sync.pipeline.log import Item, Log
from catalog_sync.pipeline.services import Services
from catalog_sync.project.baseline import baseline_path, load_baseline, save_baseline
from catalog_sync.project.discovery import Model
from catalog_sync.project.files import read_file
from catalog_sync.rules.ratchet import Ratchet
from catalog_sync.selection.selector import Selection
from catalog_sync.workspace.folder import START_OVER

UNPACKED_COLUMNS = 200_000  # past these, memory matters more than the time to unpack


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def borrowed_digest(table: Table) -> str:
    """Hash what a sidecar takes from other files: its directory's defaults, and shared text."""
    shared = [text.value for text in table.descriptions().values() if text.typed]
    lists = {name: [(one.value, one.detail) for one in members] for name, members in table.lists.items()}
    return digest(repr((table.name, lists, [text.value for text in table.values.values()], shared)).encode())


class Run:
    def __init__(self, services: Services, report: Report, update_baseline: bool = False) -> None:
        self.services, self.project, self.report = services, services.project, report
        services.lower_case_urns.update(report.lower_case_urns)  # an earlier stage has asked
        report.lower_case_urns = services.lower_case_urns
        self.log = Log(report, services.workspace, services.secrets)
        self.selection: Selection | None = None  # once `validate` has run in this process
        self.rebuilt: list[Model] = []  # the selected models whose SQL counts as changed
        self.bare: list[Model] = []  # the selected models with no sidecar, apart from those of a catch-up
        self.items: list[Item] | None = None
        self.group: int | None = None  # how many tables a plan reads at once, if not as many as a run
        self._update_baseline, self._columns = update_baseline, 0
        self.has_rendered = False  # the recipes are from this process, so nobody has edited them
        self._named: set[str] = set()
        self._catalogs: dict[Catalog, Catalog] = {}
        self._stores: dict[Store, Store] = {}

    @classmethod
    def start(
        cls, services: Services, mode: Mode = "run", update_baseline: bool = False, pull_request: str = ""
    ) -> "Run":
        head = services.project.working_copy.commit
        report = Report(new_run_id(), mode, services.local, commit=head.id if head else "", pull_request=pull_request)
        return cls(services, report, update_baseline)

    @classmethod
    def resume(cls, services: Services) -> "Run":
        """Go on, in a later command, with the run that `validate` started."""
        report = services.workspace.load_report()
        if report.mode == "plan":
            raise ConfigError("stage-order", "The last run was a plan, which no stage continues.", START_OVER)
        if report.stages.get("validate") != "done":
            fix = "Fix the errors that it reported, then run `catalog-sync validate` again."
            raise SyncError("stage-order", "`validate` did not pass, so nothing may be written.", fix)
        # A run that began on the embedded catalog never goes on in the real one.
        services.local = report.local = services.local or report.local
        return cls(services, report)

    @cached_property
    def ratchet(self) -> Ratchet:
        path = baseline_path(self.project.config_path)
        return Ratchet(load_baseline(self.project.root, path), path, self._update_baseline)

    def save_baseline(self) -> None:
        """Save the baseline if asked to, but only after a clean run, since no other has seen every violation."""
        if self._update_baseline and self.report.exit_code == Exit.DONE:
            save_baseline(self.project.root, self.ratchet.path, self.ratchet.baseline)
            entries = sum(len(columns) for tables in self.ratchet.baseline.values() for columns in tables.values())
            message = f"{self.ratchet.path} lists {count(entries, 'violation')}."
            self.log.add(Problem("baseline-updated", message, "Commit it.", level="notice"))

    def compressed(self, table: Table) -> Table:
        """Return a table to hold until the run ends, with its columns compressed if the run has very many."""
        self._columns += len(table.columns)
        return replace(table, columns=Packed(table.columns)) if self._columns > UNPACKED_COLUMNS else table

    def catalog(self, template: str) -> Catalog:
        """Return the catalog as this run may write to it: into an overlay for a plan, or else through the journal."""
        if (real := self.services.catalog(template)) not in self._catalogs:
            self._catalogs[real] = real.through(partial(self._wrapped, real.address))
        return self._catalogs[real]

    def comments(self, template: str) -> WarehouseComments:
        """Return the warehouse's own descriptions, to be written in the same way as the catalog."""
        warehouse = self.services.warehouse(template)
        return WarehouseComments(self._wrapped(warehouse.platform.id, warehouse.comments))

    def _wrapped(self, address: str, real: Store) -> Store:
        if real not in self._stores:
            if self.report.mode == "plan":
                self._stores[real] = Overlay(real, self.group)
            else:
                journal = self.services.workspace.folder("runs") / f"{self.report.run_id}.jsonl"
                run = {"catalog": address, "commit": self.report.commit, "pull_request": self.report.pull_request}
                self._stores[real] = Journaled(real, journal, run, self.services.secrets)
        return self._stores[real]

    def planned_writes(self) -> list[tuple[str, str, Json]]:
        """List the documents that a plan would write to the catalog, each with its id and name."""
        overlays = (store for store in self._stores.values() if isinstance(store, Overlay))
        return [one for overlay in overlays for one in overlay.written() if one[1] != COMMENTS]

    def events(self) -> list[Json]:
        """List a plan's writes in the form that the catalog's own loader reads, apart from those that hold a secret."""
        written, secrets = self.planned_writes(), self.services.secrets
        secrets.spare(urn for urn, _, _ in written)
        # A loader would store the mask as text. The entity's other documents are left out too, as they go together.
        left_out = {urn for urn, _, document in written if secrets.is_in(document)}
        for urn in sorted(left_out):
            message = f"The events for {readable(urn)} were not saved, since they hold a secret of this run."
            fix = "Take the secret out of the catalog or the sidecar, or publish this with `catalog-sync run`."
            self.log.add(Problem("events-not-saved", message, fix, level="warning"))
        written = [one for one in written if one[0] not in left_out]
        return next(iter(self._catalogs)).events(written) if written else []

    def by_template(self) -> dict[str, dict[str, Item]]:
        """Group the run's items by template and id, named with this command's environment."""
        if self.items is None:
            results = {result.yml_path: result for result in reversed(self.report.tables)}
            targets = self.services.workspace.load_targets()
            self.items = [Item(target, self._reload(target), results[target.yml_path]) for target in targets]
        groups: defaultdict[str, dict[str, Item]] = defaultdict(dict)
        for item in list(self.items):
            try:
                if item.target.yml_path not in self._named:
                    self._rename(item)
                    self._named.add(item.target.yml_path)
                if groups[item.target.template].setdefault(item.target.urn, item) is not item:
                    raise SyncError("duplicate-table", f"Two sidecars describe {item.target.name}.", "Keep one.")
            except ConfigError:
                raise
            except SyncError as error:  # what `validate` could not see without the variables
                self.log.add(error.problem, item=item)
                self.items.remove(item)
        if groups:
            places = {(item.target.template, item.target.project_id) for item in self.items}
            self.report.scopes = sorted({self.project.platform(path).scope(project) for path, project in places})
        return groups

    def _reload(self, target: Target) -> Table:
        content = read_file(self.project.root, target.yml_path)
        table, problems = self.project.sidecar(target.yml_path, content)
        if table is None or has_errors(problems) or digest(content) != target.yml_sha256:
            message = "This file changed after it was validated."
            raise SyncError("stage-order", message, START_OVER, Location(target.yml_path))
        if target.borrowed_sha256 not in ("", borrowed_digest(table)):
            message = "This sidecar's shared text or defaults changed after it was validated."
            raise SyncError("stage-order", message, START_OVER, Location(target.yml_path))
        return self.compressed(table)

    def _rename(self, item: Item) -> None:
        """Name the table again. A workflow may set the project or `env` for later stages, and not for `validate`."""
        platform = self.project.named_platform(item.target.template)
        name = platform.name(item.table)
        urn = platform.urn(name)
        if item.result.ingestion and urn != item.result.urn:
            message = f"This run ingested {item.result.urn}, but the environment now leads to {urn}."
            raise ConfigError("stage-order", message, "Give every stage the same variables.")
        item.target = replace(item.target, project_id=name.project, urn=urn)
        item.result.name, item.result.urn = str(name), urn
        item.result.url = self.services.page_of(item.target.template, urn)
