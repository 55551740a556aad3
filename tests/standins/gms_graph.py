"""The GraphQL queries that read DataHub's graph and its time series."""

import re


def edges(aspects):
    """Each edge as (upstream, downstream)."""
    for (urn, name), value in sorted(aspects.items()):
        upstreams = {
            "upstreamLineage": [upstream["dataset"] for upstream in value.get("upstreams", [])],
            "dashboardInfo": value.get("datasets", []) + value.get("charts", []),
            "chartInfo": [source["string"] for source in value.get("inputs", [])],
            "dataJobInputOutput": value.get("inputDatasets", []) + value.get("inputDatajobs", []),
        }
        yield from ((upstream, urn) for upstream in upstreams.get(name, []))
        yield from ((urn, output) for output in value.get("outputDatasets", []))


def answer(gms, query, variables):
    """None for a query that is not about the graph."""
    urn = variables.get("urn")

    def page(urns):
        """Soft-deleted entries leave the page, and stay in the total."""
        start, count = variables["start"], variables["count"]
        return [
            entity
            for entity in urns[start : start + count]
            if not gms.aspects.get((entity, "status"), {}).get("removed")
        ]

    def newest(urn, aspect, by, limit):
        events = [value for at, value in gms.timeseries if at == (urn, aspect)]
        return sorted(events, key=lambda event: event[by])[::-1][:limit]

    if "lineage(" in query:
        assert "separateSiblings: true" in query, "without it, DataHub mixes in the edges of the table's siblings"
        data, all_edges = {}, list(edges(gms.aspects))
        for alias, variable in re.findall(r"(?:(\w+): )?entity\(urn: \$(\w+)\)", query):
            assert f"${variable}: String!" in query, "GraphQL refuses a variable that is not declared"
            urns = [down for up, down in all_edges if up == variables[variable]]
            related = [{"entity": {"urn": entity}} for entity in page(urns)]
            data[alias or "entity"] = {"lineage": {"total": len(urns), "relationships": related}}
        return data
    if "assertions(" in query:
        urns = [
            assertion
            for (assertion, name), info in sorted(gms.aspects.items())
            if name == "assertionInfo"
            and any(urn in (part.get("entity"), part.get("dataset")) for part in info.values() if type(part) is dict)
        ]
        listed = []
        for assertion in page(urns):
            events = newest(assertion, "assertionRunEvent", "timestampMillis", 1)
            listed.append({"urn": assertion, "runEvents": {"runEvents": list(map(_run, events))}})
        return {"dataset": {"assertions": {"total": len(urns), "assertions": listed}}}
    may_view_operations = "VIEW_DATASET_OPERATIONS" in gms.privileges or gms.release == "0.14"
    if "canViewDatasetOperations" in query:
        return {"dataset": {"privileges": {"canViewDatasetOperations": may_view_operations}}}
    if match := re.search(r"operations\(limit: (\d+)", query):
        events = newest(urn, "operation", "lastUpdatedTimestamp", int(match[1])) if may_view_operations else []
        return {"dataset": {"operations": [{"operationType": "UPDATE", **event} for event in events]}}
    return None


def _run(event):
    native = [{"key": key, "value": text} for key, text in event["result"].get("nativeResults", {}).items()]
    result = {"type": event["result"]["type"], "nativeResults": native or None}
    return {"timestampMillis": event["timestampMillis"], "result": result}
