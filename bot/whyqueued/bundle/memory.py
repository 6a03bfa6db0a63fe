"""Bounds the memory that reading a bundle takes, by charging for each thing before it is made."""

from whyqueued.errors import UserError

MOST = 768 << 20

_FOR_ANY_ZIP = 64 << 20
# The largest real bundles take about 100 times their packed size, and a made-up one thousands.
_PER_PACKED_BYTE = 400
_PER_BYTE = 3
_PER_CONTAINER = 100
_PER_VALUE = 30
PER_RECORD = 500
PER_OWNER = 300
PER_LABEL = 50


class MemoryBudget:
    def __init__(self, packed: int | None = None) -> None:
        """`packed` is the size of the zip, unless the bundle is a folder."""
        allowed = MOST if packed is None else _FOR_ANY_ZIP + _PER_PACKED_BYTE * packed
        self.limit, self.spent = min(allowed, MOST), 0

    def charge(self, size: int) -> None:
        self.spent += size
        if self.spent > self.limit:
            refusal = f"reading it would take over {self.limit >> 20} MiB of memory, the limit for"
            if self.limit == MOST:
                raise UserError(f"{refusal} a bundle.")
            raise UserError(f"{refusal} a zip of its size. If you trust it, unpack it first.")

    def charge_text(self, length: int) -> None:
        self.charge(length * _PER_BYTE)

    def charge_values(self, json: bytes) -> None:
        """Counts inside strings too, which errs on the safe side."""
        containers = json.count(b"{") + json.count(b"[")
        self.charge(containers * _PER_CONTAINER + json.count(b",") * _PER_VALUE)
