"""Gives each test names that nothing else in the catalog has, in place of the short ones that the tests use."""

from uuid import uuid4

from project import Project
from weeks.commits import Slot


class Names:
    def __init__(self):
        self.own = f"catalog-sync-test-{uuid4().hex[:8]}"  # of the GCP project, the service and the classification

    def of(self, name):
        return f"{name}-{self.own}"

    def tag(self, name):
        return f"{self.own}.{name}"

    def real(self, slot):
        """Give a slot of the tests the entry that it has in the catalog."""
        rename = self.tag if slot.kind == "tags" else self.of
        return slot._replace(entry=slot.entry and rename(slot.entry))

    def short(self, values):
        """Give what was read from the catalog the names that the tests use."""

        def shorten(name):
            return name.removeprefix(f"{self.own}.").removesuffix(f"-{self.own}")

        return {
            Slot(*slot[:3], shorten(slot.entry)): shorten(value) if slot.kind == "domain" else value
            for slot, value in values.items()
        }


class LiveProject(Project):
    """Writes the test's own names into each file."""

    def __init__(self, root, names):
        super().__init__(root)
        self._names = names
        self.template(project_ids=[names.own])

    def config(self, **settings):
        if "vocabulary" in settings:
            settings["vocabulary"] = {
                section: list(map(self._names.tag if section == "tags" else self._names.of, declared))
                for section, declared in settings["vocabulary"].items()
            }
        super().config(**settings)

    def model(self, name, *texts, **keys):
        keys |= dict(zip(("description", "columns"), texts, strict=False))
        if "columns" in keys:
            keys["columns"] = {
                column: self._renamed(entry) if isinstance(entry, dict) else entry
                for column, entry in keys["columns"].items()
            }
        return super().model(name, **self._renamed(keys))

    def _renamed(self, keys):
        names, renamed = self._names, dict(keys)
        if "tags" in keys:
            renamed["tags"] = list(map(names.tag, keys["tags"]))
        if "owners" in keys:
            renamed["owners"] = [f"{self.owner_kind}:{names.of(owner)}" for owner in keys["owners"]]
        if "domain" in keys:
            renamed["domain"] = names.of(keys["domain"])
        if "properties" in keys:
            renamed["properties"] = {names.of(name): value for name, value in keys["properties"].items()}
        return renamed
