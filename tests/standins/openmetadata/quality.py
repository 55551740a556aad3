"""Test cases and their results."""

import re

from standins.openmetadata.basics import TEST_CASES, TEST_DEFINITIONS, copy_of, require

_LINK = re.compile(r"<#E::table::((?:[^:<>|]|:[^:<>|])+)(?:::columns::((?:[^:<>|]|:[^:<>|])+))?>")
_RESULT_KEYS = {"timestamp", "testCaseStatus", "result", "testResultValue", "passedRows", "failedRows"}


def linked(link):
    """Give the table's full name, and the column's name or None."""
    match = _LINK.fullmatch(link)
    require(match, 400, "entityLink must match its pattern")
    return match.groups()


class Quality:
    def cases_of(self, name):
        """Return a table's test cases by their display names, deleted ones too."""
        cases = self.entities[TEST_CASES].values()
        return {
            case.get("displayName", case["name"]): case
            for case in cases
            if linked(case["entityLink"])[0] == self.full_name(name)
        }

    def add_result(self, full_name, result):
        case = self._find(TEST_CASES, full_name)
        require(result.keys() <= _RESULT_KEYS, 400, f"Unrecognized field {result.keys() - _RESULT_KEYS}")
        require({"timestamp", "testCaseStatus", "testResultValue"} <= result.keys(), 400, "must not be null")
        require(result["testCaseStatus"] in ("Success", "Failed", "Aborted", "Queued"), 400, "Invalid status")
        require(all(isinstance(value["value"], str) for value in result["testResultValue"]), 400, "Invalid value")
        latest = case.get("testCaseResult", {"timestamp": 0})
        require(result["timestamp"] != latest["timestamp"], 409, "Entity already exists")
        if result["timestamp"] > latest["timestamp"]:
            self._save(TEST_CASES, case, {**copy_of(case), "testCaseResult": result}, "admin", may_fold=False)
        return result

    def _check_case(self, case):
        table_name, column = linked(case["entityLink"])
        table = self._find("tables", table_name, "all")
        definition = self._find(TEST_DEFINITIONS, case["testDefinition"])
        if definition["entityType"] == "COLUMN":
            top_level = [stored["name"].lower() for stored in table["columns"]]
            require((column or "").lower() in top_level, 400, f"Invalid column name {column}")
        defined = {parameter["name"] for parameter in definition.get("parameterDefinition", ())}
        for parameter in case.get("parameterValues", ()):
            require(parameter["name"] in defined, 400, f"Parameter '{parameter['name']}' is not defined")

    def _linked_to(self, cases, query):
        target = ".".join(filter(None, linked(query["entityLink"])))
        # The server compares with LIKE, where an underscore stands for any character.
        below = re.compile(re.escape(f"{target}.").replace("_", "."))
        for case in cases:
            name = ".".join(filter(None, linked(case["entityLink"])))
            if name == target or (query.get("includeAllTests") == "true" and below.match(name)):
                yield case
