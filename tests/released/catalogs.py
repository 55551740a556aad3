"""Fills a stand-in with a saved catalog, earlier versions included."""


def restore_datahub(gms, saved):
    for urn, name, versions in saved:
        history = {int(version): tuple(value_and_stamp) for version, value_and_stamp in versions.items()}
        latest = max(history)
        gms.history[urn, name] = history
        gms.versions[urn, name] = latest
        gms.aspects[urn, name] = history[latest][0]


def restore_openmetadata(server, saved):
    server.entities |= saved["entities"]
    server.history = saved["history"]
    server.edges = {(start, end): details for start, end, details in saved.get("edges", ())}
    last_change_ms = max(table["updatedAt"] for table in server.entities["tables"].values())
    server.wait_until(last_change_ms // 1000 + 1)
