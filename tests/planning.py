"""Plans applied to a table's aspects in memory, for the property tests."""

from copy import deepcopy

from catalog_sync.datahub.entities.tables import read_state, table_writes
from catalog_sync.deciding.compare import compare
from catalog_sync.deciding.ownership import Ownership
from catalog_sync.deciding.policy import Policy
from catalog_sync.deciding.recording import update_record
from catalog_sync.model.change import Stamp, Stored
from catalog_sync.model.kinds import wishes_of
from catalog_sync.model.record import Record


def applied(planner, stored):
    before = deepcopy(stored)
    writes = planner({name: Stored(value, "2") for name, value in stored.items()})
    assert stored == before, "a plan must not edit what was read"
    return stored | {write.document: write.new for write in writes}


def publish(stored, wanted, policy=Policy(overwrites=True), time=1):  # noqa: B008
    def writes(aspects):
        state, wishes = read_state("urn", aspects, "ci"), wishes_of(wanted, {})
        with_record = Ownership(policy, state.record or Record(), adopts=True)
        update_record(decision := compare(wanted, wishes, state, with_record), with_record, wishes)
        return table_writes(decision, Stamp("ci", time))

    return applied(writes, stored)
