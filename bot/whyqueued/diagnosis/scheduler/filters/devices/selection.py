"""Whether a device passes selectors. Thousands of devices differ only in what none reads."""

import re
from collections.abc import Iterable
from functools import lru_cache

from whyqueued.model.devices import Attribute, Device
from whyqueued.model.records import Value

_WORD = re.compile(r"\w+")
_NAMED_READ = re.compile(
    r"""\.\s*(attributes|capacity)\s*\[\s*(['"])[^'"]*\2\s*\]
        \s*(\.\s*\w+\b(?!\s*\()|\[\s*(['"])\w+\4\s*\])""",
    re.VERBOSE,
)


class Undecided(Value, frozen=True):
    """Either the selector reads an attribute that the device lacks, or it is beyond us."""

    selector: str
    missing: str = ""


Outcome = bool | Undecided


def selects(selectors: Iterable[str], driver: str, device: Device) -> Outcome:
    for selector in selectors:
        outcome = _outcome(selector, driver, read_by(selector, device))
        if outcome is not True:
            return outcome
    return True


def read_by(selector: str, device: Device) -> tuple[Attribute, ...]:
    names = _names_read(selector)
    if names is None:
        return device.attributes
    return tuple([each for each in device.attributes if each.name in names])


def named_in(selector: str) -> frozenset[str]:
    return frozenset(_WORD.findall(selector))


@lru_cache(maxsize=256)
def _names_read(selector: str) -> frozenset[str] | None:
    """`None` if it may walk over attributes that it does not name."""
    rest = _NAMED_READ.sub("", selector)
    whole = re.search(r"\b(attributes|capacity)\b", rest)
    # Besides by name, a domain is mostly reached through `cel.bind` and `in`, which name too.
    walks = re.search(r"\b(all|exists|exists_one|map|filter|size)\s*\(|[+\\{]", rest)
    return None if whole and walks else named_in(selector)


@lru_cache(maxsize=8192)
def _outcome(selector: str, driver: str, attributes: tuple[Attribute, ...]) -> Outcome:
    from whyqueued.diagnosis.scheduler.filters.devices import cel

    try:
        return cel.evaluate(selector, driver, attributes)
    except cel.NoSuchAttribute as error:
        return Undecided(selector, str(error))
    except cel.Unsupported:
        return Undecided(selector)
