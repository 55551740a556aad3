"""dbt's side of the seam."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog_sync.frameworks.dbt import settings
from catalog_sync.frameworks.dbt.answer import DbtAnswer
from catalog_sync.frameworks.dbt.graph import Graph, used_parts
from catalog_sync.frameworks.dbt.inputs import PACKAGE_LISTS, Inputs
from catalog_sync.frameworks.dbt.parsing import parse, without_flags
from catalog_sync.frameworks.dbt.repeatable import is_repeatable
from catalog_sync.frameworks.dbt.target import Target, choose_target
from catalog_sync.frameworks.remembering import SCRATCH_PREFIX, Unsure, remembered
from catalog_sync.frameworks.running import environment, without_credentials
from catalog_sync.frameworks.seam import PLACEHOLDER, Request
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location, SyncError


class Dbt:
    name = "dbt"
    markers: tuple[str, ...] = (settings.PROJECT_FILE,)
    package_lists: tuple[str, ...] = PACKAGE_LISTS

    def own_folders(self, folder: Path) -> list[str]:
        return settings.own_folders(settings.read_settings(folder / settings.PROJECT_FILE))

    def package_folders(self, folder: Path) -> list[str]:
        return settings.package_folders(settings.read_settings(folder / settings.PROJECT_FILE))

    def ask(self, request: Request) -> DbtAnswer:
        target, variables = _setting(request)

        def run() -> tuple[Json, bool]:
            manifest = _manifest(request, target, variables)
            with suppress(OSError, RecursionError, SyncError, Unsure):
                if request.cache.is_on:
                    return used_parts(manifest), is_repeatable(manifest, Inputs(request, target, variables))
            return used_parts(manifest), False

        with _reading(request):
            if request.manifest:
                manifest = _manifest(request, target, variables)
            else:
                manifest = remembered(request, lambda: Inputs(request, target, variables).key(), run)
            return DbtAnswer(request, Graph(manifest), target, variables)

    def manifest(self, request: Request) -> Json:
        """Give all that dbt says of a project, as it says it."""
        target, variables = _setting(request)
        with _reading(request):
            return _manifest(request, target, variables)


def _setting(request: Request) -> tuple[Target, dict[str, str]]:
    """Give the target, and the environment that the project sees."""
    variables = without_flags(environment(request))
    target = choose_target(request, variables)
    return target, variables | dict.fromkeys(target.unset, PLACEHOLDER) | {"DBT_TARGET": target.name}


def _manifest(request: Request, target: Target, variables: dict[str, str]) -> Json:
    if request.manifest:
        return dict(json.loads((request.root / request.manifest).read_bytes()))
    with TemporaryDirectory(prefix=SCRATCH_PREFIX) as scratch:
        file = parse(request, target, without_credentials(variables, Path(scratch)), Path(scratch))
        return dict(json.loads(file.read_bytes()))


@contextmanager
def _reading(request: Request) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unusable(request, f"cannot be read: {error.strerror}") from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise _unusable(request, f"is not one that catalog-sync can read ({error!r:.200})") from None


def _unusable(request: Request, fault: str) -> ConfigError:
    if not request.manifest:
        place = Location(Path(request.folder, settings.PROJECT_FILE).as_posix())
        return ConfigError("framework-failed", f"dbt's manifest {fault}.", "Use dbt-core 1.5 or later.", place)
    place = Location(Path(os.path.relpath(request.root / request.manifest, request.root)).as_posix())
    return ConfigError("framework-failed", f"dbt's manifest {fault}.", "Write it again with `dbt parse`.", place)
