"""Analyses SQL on a second core. The run never waits for this, and itself analyses whatever has not arrived."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from catalog_sync.pipeline.services import Services
from catalog_sync.pipeline.workers import answer, cores_for, worker


def analysing(services: Services, paths: list[str]) -> AbstractContextManager[object]:
    """Analyse these models from the last to the first, while the caller goes through them from the first."""
    if cores_for(len(paths)) < 2:
        return nullcontext()
    request = services.project.root, services.local, services.settled_casing(), paths[::-1]
    return worker(__name__, request, lambda one: services.graph.packed.setdefault(*one))


def serve() -> None:
    answer(_analyses)


def _analyses(
    root: Path, local: bool, lower_case_urns: dict[str, bool], paths: list[str]
) -> Iterator[tuple[str, bytes]]:
    with Services(root, local) as services:
        services.is_offline, services.lower_case_urns = True, lower_case_urns
        models = {model.path: model for model in services.inventory.models}
        yield from services.graph.pack(models[path] for path in paths)
