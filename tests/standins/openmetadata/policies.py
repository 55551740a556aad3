"""Decides what a user may do. A rule that denies beats any that allows, and `EditAll` stands for every edit."""

OPERATIONS = ("Create", "Delete", "ViewAll", "ViewBasic", "EditAll", "EditDescription", "EditDisplayName", "EditTags")
OPERATIONS += ("EditLineage", "EditTests")


def rule(effect, *operations, resources=("All",)):
    return {"effect": effect, "operations": list(operations), "resources": list(resources)}


EVERY_BOTS = [rule("allow", "ViewAll", "EditDescription", "EditTags"), rule("deny", "EditDisplayName")]
PUBLISHERS = [rule("allow", "ViewAll", "Create", "EditAll"), rule("allow", "Delete", resources=["testCase"])]
READERS = [rule("deny", "Create", "Delete", "EditAll")]


def access(rules, resource, operation):
    effects = set()
    for given in [*EVERY_BOTS, *rules]:
        names_it = {operation, f"{operation[:4]}All"} & set(given["operations"])
        if names_it and {"All", resource} & set(given["resources"]):
            effects.add(given["effect"])
    return next((effect for effect in ("deny", "allow") if effect in effects), "notAllow")


def needed_for(method, path):
    """Give the resource and the operation that a request needs."""
    resource = "testCase" if path.startswith("dataQuality/testCases") else "table"
    if method == "GET":
        return resource, "ViewBasic"
    if path.startswith("lineage"):
        return resource, "EditLineage"
    return resource, {"POST": "Create", "DELETE": "Delete"}.get(method, "EditAll")
