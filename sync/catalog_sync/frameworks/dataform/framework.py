"""Dataform, as the rest of the program sees it."""

from pathlib import Path

from catalog_sync.frameworks.dataform.answer import read_answer
from catalog_sync.frameworks.dataform.compiling import compiled_graph
from catalog_sync.frameworks.dataform.inputs import SETTINGS_FILES
from catalog_sync.frameworks.seam import Answer, Request


class Dataform:
    name = "Dataform"
    markers: tuple[str, ...] = SETTINGS_FILES
    package_lists: tuple[str, ...] = ("package.json", "package-lock.json")

    def own_folders(self, folder: Path) -> list[str]:
        return ["definitions", "includes", "node_modules"]

    def package_folders(self, folder: Path) -> list[str]:
        return ["node_modules"]

    def ask(self, request: Request) -> Answer:
        return read_answer(compiled_graph(request), request)
