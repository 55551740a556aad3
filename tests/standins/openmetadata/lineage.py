"""Lineage: its API, and what people, the daily lineage run and a dropped column do to an edge."""

from standins.openmetadata.basics import COLLECTIONS, EDGE_KEYS, Refusal, columns_of, require


class Lineage:
    def draw(self, start, end, by="steward", **details):
        ends = (side if isinstance(side, dict) else self.stored(side) for side in (start, end))
        self.edges[tuple(entity["id"] for entity in ends)] = {"source": "Manual", **details, "updatedBy": by}

    def find_lineage(self, start, end, *links):
        """Do as the daily lineage run does to an edge that exists. A link is its sources, then its target."""
        source, target = self.stored(start), self.stored(end)
        details = self.edges[source["id"], target["id"]]
        stored = [(*link["fromColumns"], link["toColumn"]) for link in details.get("columnsLineage", ())]
        found = [
            (*(f"{source['fullyQualifiedName']}.{name}" for name in names), f"{target['fullyQualifiedName']}.{to}")
            for *names, to in links
        ]
        if set(found) - set(stored):
            united = dict.fromkeys([*stored, *found])
            details["columnsLineage"] = [{"fromColumns": names, "toColumn": to} for *names, to in united]
        details |= {"updatedBy": "lineage-bot"} | ({"sqlQuery": "INSERT INTO ..."} if self.version >= (1, 13) else {})

    def _forget_columns(self, full_names):
        for details in self.edges.values():
            links = details.get("columnsLineage", [])
            for link in links:
                link["fromColumns"] = [name for name in link["fromColumns"] if name not in full_names]
            links[:] = [link for link in links if link["fromColumns"] and link["toColumn"] not in full_names]

    def upstreams(self, name):
        table_id = self.stored(name)["id"]
        return {
            self._by_id(start)[1]["name"]: details for (start, end), details in self.edges.items() if end == table_id
        }

    def _lineage(self, request, steps, user):
        match request.method, *steps:
            case ("PUT",):
                return self._put_edge(request.json["edge"], user)
            case "DELETE", "table", start, "table", end:
                require(self.edges.pop((start, end), None), 404, "No such edge")
                return None
            case "GET", kind, "name", name:
                (collection,) = [name for name in COLLECTIONS if COLLECTIONS[name][0] == kind]
                entity = self._find(collection, name)
                graph = {"entity": self._pointer(collection, entity), "nodes": []}
                for side, near_end in (("upstream", 1), ("downstream", 0)):
                    pairs = [edge for edge in self.edges if edge[near_end] == entity["id"]]
                    if request.query.get(f"{side}Depth") == "0":
                        pairs = []
                    graph["nodes"] += [self._pointer(*self._by_id(edge[1 - near_end])) for edge in pairs]
                    graph[f"{side}Edges"] = [
                        {"fromEntity": edge[0], "toEntity": edge[1], "lineageDetails": self.edges[edge]}
                        for edge in pairs
                    ]
                return graph
        raise Refusal(405, "HTTP 405 Method Not Allowed")

    def _put_edge(self, edge, user):
        ends = [
            self._find("tables", self._referred(edge[end])["fullyQualifiedName"]) for end in ("fromEntity", "toEntity")
        ]
        details, key = {"source": "Manual", **edge.get("lineageDetails", {})}, tuple(entity["id"] for entity in ends)
        require(details.keys() <= EDGE_KEYS, 400, f"Unrecognized field {details.keys() - EDGE_KEYS}")
        require(details["source"] in ("Manual", "QueryLineage", "ViewLineage", "DbtLineage"), 400, "Invalid source")
        sources, targets = ({column["fullyQualifiedName"] for column in columns_of(end).values()} for end in ends)
        if "columnsLineage" in details:
            known = (
                {**link, "fromColumns": [name for name in link["fromColumns"] if name in sources]}
                for link in details["columnsLineage"]
            )
            details["columnsLineage"] = [link for link in known if link["fromColumns"] and link["toColumn"] in targets]
        self.edges[key] = details | {"createdBy": self.edges.get(key, {}).get("createdBy", user), "updatedBy": user}
