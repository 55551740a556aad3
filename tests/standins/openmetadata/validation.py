"""What the server refuses of an entity, and what it fills in or leaves out."""

import re
from datetime import date

from standins.openmetadata.basics import COLUMN_KEYS, DATA_TYPES, ONE_TEAM, TYPES, Refusal, columns_of, quoted, require


class Validation:
    def _check(self, new, old, user):
        """Refuse what the server refuses, and fill in what it adds."""
        self._check_columns(new.get("columns", ()), new["fullyQualifiedName"])
        if "entityLink" in new:
            self._check_case(new)
        before = {"": old, **columns_of(old)}
        for path, holder in {"": new, **columns_of(new)}.items():
            if "tags" in holder:
                holder["tags"] = self._labels(holder["tags"], before.get(path, {}).get("tags", ()), user)
        deactivated = self._deactivated(old.get("owners", ()))
        if deactivated:
            new["owners"] = [owner for owner in new.get("owners", ()) if not self._deactivated([owner])]
        for key in new.keys() & {"owners", "domains"}:
            new[key] = [self._referred(reference) for reference in new[key]]
        if "domain" in new:
            new["domain"] = self._referred(new["domain"])
        teams = [self._by_id(owner["id"])[1] for owner in new.get("owners", ()) if owner["type"] == "team"]
        require(all(team["teamType"] == "Group" for team in teams), 400, "Entities can only be owned by a Group")
        is_mixed = teams and len(new["owners"]) > 1 and self.allows_one_team_only
        require(not is_mixed, 400, f"Rule [{ONE_TEAM}] validation failed")
        if deactivated:  # a write does not see them, and so cannot remove them
            new["owners"] += deactivated
        require(len(new.get("domains", ())) < 2, 400, "Rule [Multiple Domains are not allowed] validation failed")
        if new.get("domains") != old.get("domains"):
            new.pop("dataProducts", None)
        for name, value in new.get("extension", {}).items():
            self._check_property("table" if "columns" in new else "databaseSchema", name, value)

    def _deactivated(self, owners):
        return [owner for owner in owners if self._by_id(owner["id"])[1]["deleted"]]

    def _referred(self, reference):
        require({"id", "type"} <= reference.keys(), 400, "A reference needs an id and a type")
        pointer = self._pointer(*self._by_id(reference["id"]))
        require(pointer["type"] == reference["type"], 404, f"{reference['type']} instance not found")
        return pointer

    def _check_columns(self, columns, parent):
        require(len({column["name"] for column in columns}) == len(columns), 400, "Column name is repeated")
        for column in columns:
            kind = column.get("dataType")
            require(column.keys() <= COLUMN_KEYS, 400, f"Unrecognized field {column.keys() - COLUMN_KEYS}")
            require({kind, column.get("arrayDataType", kind)} <= DATA_TYPES, 400, f"Invalid dataType {kind}")
            require(kind != "ARRAY" or "arrayDataType" in column, 400, "arrayDataType must not be null")
            require(kind != "STRUCT" or "children" in column, 400, "children must not be null")
            require(kind not in ("VARCHAR", "BINARY") or "dataLength" in column, 400, "dataLength must not be null")
            require(re.fullmatch(r'((?!::)[^>"])+', column["name"]), 400, "name must match its pattern")
            column["fullyQualifiedName"] = f"{parent}.{quoted(column['name'])}"
            self._check_columns(column.get("children", ()), column["fullyQualifiedName"])

    def _labels(self, sent, stored, user):
        present, labels, parents = {(tag["tagFQN"], tag["source"]): tag for tag in stored}, {}, {}
        sent = [tag for tag in sent if tag.get("labelType") != "Derived"]
        terms = [self._find("glossaryTerms", tag["tagFQN"]) for tag in sent if tag.get("source") == "Glossary"]
        for applied in [*sent, *({**tag, "labelType": "Derived"} for term in terms for tag in term.get("tags", ()))]:
            require({"tagFQN", "source", "labelType", "state"} <= applied.keys(), 400, "must not be null")
            require("reason" not in applied or self.version >= (1, 10), 500, "Unrecognized field reason")
            collection, top = (
                ("glossaryTerms", "glossaries") if applied["source"] == "Glossary" else ("tags", "classifications")
            )
            require(
                not self._find(collection, applied["tagFQN"]).get("disabled"),
                400,
                f"Tag {applied['tagFQN']} is disabled",
            )
            name = applied["tagFQN"].rpartition(".")[0]
            is_exclusive = (self.entities[collection].get(name) or self.entities[top][name]).get("mutuallyExclusive")
            is_alone = parents.setdefault((collection, name), applied["tagFQN"]) == applied["tagFQN"]
            require(is_alone or not is_exclusive, 400, f"Tag labels in {name} are mutually exclusive")
            if applied["labelType"] == "Derived" or name == "Certification":  # that has a field of its own
                continue
            key = applied["tagFQN"], applied["source"]
            labels[key] = present.get(key) or applied | ({"appliedBy": user} if self.version >= (1, 11) else {})
        return [labels[key] for key in sorted(labels)]

    def _check_property(self, entity_type, name, value):
        defined = {
            definition["name"]: definition
            for definition in self.entities[TYPES][entity_type].get("customProperties", ())
        }
        require(name in defined, 400, f"Unknown custom field {name}")
        kind, config = (
            defined[name]["propertyType"]["name"],
            defined[name].get("customPropertyConfig", {}).get("config"),
        )
        types = {"integer": int, "number": int | float, "enum": list, "hyperlink-cp": dict}
        fits = isinstance(value, types.get(kind, str)) and (kind != "enum" or set(value) <= set(config["values"]))
        try:
            require(fits and (kind != "date-cp" or date.fromisoformat(value)), 400, f"Custom field {name} is invalid")
        except ValueError:
            raise Refusal(400, f"Custom field {name} is not in the format {config}") from None
