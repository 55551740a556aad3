"""dbt's side of the seam."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from catalog_sync.frameworks.dbt import settings
from catalog_sync.frameworks.dbt.answer import DbtAnswer
from catalog_sync.frameworks.dbt.graph import Graph
from catalog_sync.frameworks.dbt.parsing import parse, without_flags
from catalog_sync.frameworks.dbt.target import Target, choose_target
from catalog_sync.frameworks.running import environment
from catalog_sync.frameworks.seam import PLACEHOLDER, Request
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location

_Result = TypeVar("_Result")


class Dbt:
    name = "dbt"
    markers: tuple[str, ...] = (settings.PROJECT_FILE,)
    package_lists: tuple[str, ...] = ("packages.yml", "dependencies.yml", "package-lock.yml")

    def own_folders(self, folder: Path) -> list[str]:
        return settings.own_folders(settings.read_settings(folder / settings.PROJECT_FILE))

    def package_folders(self, folder: Path) -> list[str]:
        return settings.package_folders(settings.read_settings(folder / settings.PROJECT_FILE))

    def ask(self, request: Request) -> DbtAnswer:
        return _read_manifest(request, lambda manifest, *setting: DbtAnswer(request, Graph(manifest), *setting))

    def manifest(self, request: Request) -> Json:
        """Give all that dbt says of a project, as it says it."""
        return _read_manifest(request, lambda manifest, *setting: dict(manifest))


def _read_manifest(request: Request, read: Callable[[Json, Target, dict[str, str]], _Result]) -> _Result:
    with TemporaryDirectory(prefix="catalog-sync-dbt-") as scratch:
        variables = without_flags(environment(request, Path(scratch)))
        target = choose_target(request, variables)
        variables |= dict.fromkeys(target.unset, PLACEHOLDER) | {"DBT_TARGET": target.name}
        file = request.root / request.manifest if request.manifest else parse(request, target, variables, Path(scratch))
        try:
            return read(json.loads(file.read_bytes()), target, variables)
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
