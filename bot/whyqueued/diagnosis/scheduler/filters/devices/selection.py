"""Whether a device passes selectors. Thousands of devices differ only in what none reads."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from whyqueued.model.deadline import check_deadline
from whyqueued.model.devices import Attribute, Device
from whyqueued.model.records import Value

_WORD = re.compile(r"\w+")
_NAMED_READ = re.compile(
    r"""\.\s*(attributes|capacity)\s*\[\s*(['"])[^'"]*\2\s*\]
        \s*(\.\s*\w+\b(?!\s*\()|\[\s*(['"])\w+\4\s*\])""",
    re.VERBOSE,
)
_BINDS = re.compile(r"\.\s*(bind|all|exists|exists_one|map|filter|opt\w*Map)\s*\(\s*(\w+)")
_GROWS = re.compile(r"\.\s*(replace|join|format)\s*\(")
_MOST_LOOP_STEPS = 10_000
_MOST_ATTRIBUTES = 32
_MOST_CHARACTERS = 10 * 1024
_MOST_COST_FOR_A_DEVICE = 50_000_000
_MOST_COST_FOR_ALL = 4_000_000_000


class Undecided(Value, frozen=True):
    """The selector reads an attribute that the device lacks, is too costly, or is unsupported."""

    selector: str
    missing: str = ""
    costly: bool = False


Outcome = bool | Undecided


class Matcher:
    """Evaluates selectors within one budget, once for all devices that look alike to them."""

    def __init__(self) -> None:
        self._spent = 0
        self._known: dict[tuple[str, str, tuple[Attribute, ...]], Outcome] = {}

    def selects(self, selectors: Iterable[str], driver: str, device: Device) -> Outcome:
        for selector in selectors:
            key = (selector, driver, read_by(selector, device))
            if (outcome := self._known.get(key)) is None:
                outcome = self._known[key] = self._evaluate(*key)
            if outcome is not True:
                return outcome
        return True

    def _evaluate(self, selector: str, driver: str, attributes: tuple[Attribute, ...]) -> Outcome:
        check_deadline()
        cost = _cost(selector)
        if cost > _MOST_COST_FOR_A_DEVICE or self._spent + cost > _MOST_COST_FOR_ALL:
            return Undecided(selector, costly=True)
        self._spent += cost
        return _outcome(selector, driver, attributes)


@lru_cache(maxsize=256)
def _cost(selector: str) -> int:
    """An upper bound in characters handled: native code cannot be stopped once it runs.

    A bound name multiplies a value's size by the number of its uses.
    """
    if len(selector) > _MOST_CHARACTERS:
        return _MOST_COST_FOR_ALL
    bound, uses = _BINDS.findall(selector), Counter(_WORD.findall(selector))
    longest = selector.count(",") + _MOST_ATTRIBUTES if "split" not in uses else len(selector)
    steps = min(longest ** sum(macro != "bind" for macro, _ in bound), _MOST_LOOP_STEPS)
    declared = Counter(name for _, name in bound)
    growth = math.prod(max(uses[name] - declared[name], 1) for _, name in bound)
    return int(len(selector) ** (1 + len(_GROWS.findall(selector))) * growth * steps)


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
    except cel.TooCostly:
        return Undecided(selector, costly=True)
    except cel.Unsupported:
        return Undecided(selector)
