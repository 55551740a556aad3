"""Plans applied to a table's aspects in memory, for the property tests."""

from copy import deepcopy

from catalog_sync.catalog.deciding.decision import Policy
from catalog_sync.catalog.deciding.table import decide_table
from catalog_sync.datahub.tables import read_state, table_writes
from catalog_sync.model.change import Stamp, Stored
from catalog_sync.model.kinds import wishes_of


def applied(planner, stored):
    before = deepcopy(stored)
    writes = planner({name: Stored(value, "2") for name, value in stored.items()})
    assert stored == before, "a plan must not edit what was read"
    return stored | {write.document: write.new for write in writes}


def publish(stored, wanted, policy=Policy(), time=1):  # noqa: B008
    def writes(aspects):
        decision = decide_table(wanted, wishes_of(wanted, {}), read_state("urn", aspects, "ci"), policy)
        return table_writes(decision, Stamp("ci", time))

    return applied(writes, stored)
