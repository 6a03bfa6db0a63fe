"""What a bundle says in place of who owns other tenants' work."""

from whyqueued.model.records import Record


class HiddenUsage(Record, frozen=True, kw_only=True):
    """What the bundled workload's owner holds of the pool `name` in namespaces that are hidden.

    It counts towards their personal quota. Naming the owner on that work would identify it.
    """

    KIND = "HiddenUsage"

    owner: str
    gpus: int
