"""Kubernetes resource names and quantities."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache

Resources = dict[str, int]
"""Amounts as the scheduler counts them: CPU in millicores, everything else in whole units."""

Quantities = dict[str, str]
"""Amounts as they were written."""

_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}))(?:[eE]([+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE])?)",
    re.ASCII,
)
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_LARGEST = 2**63 - 1
"""Kubernetes counts in 64 bits."""
_ACCELERATOR = re.compile(r"/.*(gpu|mig-|tpu|npu|neuron|gaudi|ascend|i915|dcu|mlu)", re.IGNORECASE)
_PART_OF_ACCELERATOR = re.compile(r"mem|cores|percent|ratio", re.IGNORECASE)


@lru_cache(maxsize=8192)
def parse_quantity(text: str) -> Fraction:
    match = _QUANTITY.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"{text[:40]!r} is not a quantity such as 2, 500m or 16Gi")
    number, exponent, suffix = match.groups()
    if suffix in _BINARY:
        return Fraction(number) * (1 << _BINARY[suffix])
    return Fraction(number) * Fraction(10) ** int(exponent or _DECIMAL.get(suffix, 0))


def to_amount(resource: str, quantity: Fraction) -> int:
    """Round up, as the scheduler does. Also understands quota names such as `requests.cpu`."""
    is_cpu = resource in ("cpu", "requests.cpu", "limits.cpu")
    return min(math.ceil(quantity * 1000 if is_cpu else quantity), _LARGEST)


@lru_cache(maxsize=8192)
def parse_amount(resource: str, text: str) -> int:
    return to_amount(resource, parse_quantity(text))


def parse_resources(quantities: Mapping[str, str | int | float]) -> Resources:
    return {name: parse_amount(name, str(text)) for name, text in quantities.items()}


def format_amount(resource: str, amount: int) -> str:
    """The exact quantity, as one would write it in a manifest."""
    if resource.endswith("cpu") and "/" not in resource:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if is_bytes(resource) and amount:
        for suffix, shift in reversed(_BINARY.items()):
            if amount % (1 << shift) == 0:
                return f"{amount >> shift}{suffix}"
    return str(amount)


def is_bytes(resource: str) -> bool:
    name = resource.removeprefix("requests.").removeprefix("limits.")
    return name in ("memory", "ephemeral-storage", "storage") or name.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


@lru_cache(maxsize=1024)
def is_accelerator(resource: str) -> bool:
    """A card or a slice of one, from any vendor. The product calls them all GPUs."""
    return bool(_ACCELERATOR.search(resource)) and not _PART_OF_ACCELERATOR.search(resource)


def count_gpus(resources: Mapping[str, int]) -> int:
    # Neuron nodes offer the same hardware twice, as devices and as cores.
    doubled = "aws.amazon.com/neuroncore" if resources.get("aws.amazon.com/neuron") else None
    gpus = 0
    for name in resources:
        if "/" in name and name != doubled and is_accelerator(name):
            gpus += resources[name]
    return gpus


def total(parts: Iterable[Mapping[str, int]]) -> Resources:
    summed: Resources = {}
    for part in parts:
        for name, amount in part.items():
            summed[name] = summed.get(name, 0) + amount
    return summed


def scaled(resources: Mapping[str, int], factor: int) -> Resources:
    return {name: amount * factor for name, amount in resources.items()}
