"""Device selectors on the C++ CEL runtime, with the functions that Kubernetes adds."""

import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings  # type: ignore[import-untyped]

from whyqueued.model.devices import Attribute
from whyqueued.model.quantities import parse_quantity

_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)
_NO_SUCH_KEY = re.compile(r'Key not found in map : "?(.*?)"?$')

_Tagged = dict[str, str]
"""A quantity or a version, under its type's name. As in Kubernetes, `==` works and `<` fails."""


class Unsupported(Exception):
    """Kubernetes may well have an answer, but we cannot compute it."""


class TooCostly(Exception):
    """It passed the runtime's limit of 10,000 loop steps."""


class NoSuchAttribute(Exception):
    """The selector reads something that the device does not publish."""


def evaluate(expression: str, driver: str, attributes: Iterable[Attribute]) -> bool:
    program = _program(expression)
    domains: dict[str, dict[str, Any]] = {"attributes": {}, "capacity": {}}
    try:
        for each in attributes:
            group = domains["capacity" if each.type == "capacity" else "attributes"]
            group.setdefault(each.domain, {})[each.name] = _VALUES[each.type](each.value)
    except (KeyError, ValueError):
        raise Unsupported from None
    added = set()
    while program is not None:
        try:
            result = program.eval(data={"device": {"driver": driver, **domains}}).value()
        except RuntimeError as error:
            raise (TooCostly if "budget" in str(error) else Unsupported) from None
        if isinstance(result, bool):
            return result
        if (missing := _NO_SUCH_KEY.search(str(result))) is None:
            break
        if missing[1] in added:
            raise NoSuchAttribute(missing[1])
        # Kubernetes reads an unknown domain as empty. The error does not say which map it means.
        added.add(missing[1])
        for group in domains.values():
            group.setdefault(missing[1], {})
    raise Unsupported


def _quantity(amount: str | Fraction) -> _Tagged:
    return {"quantity": str(parse_quantity(amount) if isinstance(amount, str) else amount)}


def _amount(value: _Tagged | int) -> Fraction:
    return Fraction(value if isinstance(value, int) else value["quantity"])


def _semver(text: str) -> _Tagged:
    if _VERSION.fullmatch(text) is None:
        raise ValueError(text)
    return {"semver": text.partition("+")[0]}


def _rank(value: _Tagged) -> tuple[Any, ...]:
    if "quantity" in value:
        return (_amount(value),)
    *numbers, tag = _VERSION.findall(value["semver"])[0]
    parts = [(False, int(p), "") if p.isdigit() else (True, 0, p) for p in tag.split(".")]
    return (*map(int, numbers), not tag, parts)


def _compare(left: _Tagged, right: _Tagged) -> int:
    if left.keys() != right.keys():
        raise TypeError("no such overload")
    return (_rank(left) > _rank(right)) - (_rank(left) < _rank(right))


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return check


_VALUES: dict[str, Callable[[str], Any]] = {
    "string": str,
    "int": int,
    "bool": lambda text: text == "true",
    "version": _semver,
    "capacity": _quantity,
}


@cache
def _environment() -> cel.Env:
    text, whole, flag = cel.Type.STRING, cel.Type.INT, cel.Type.BOOL
    tagged = cel.Type.Map(text, text)
    overloads: list[tuple[str, cel.Type, list[cel.Type], Callable[..., Any]]] = [
        ("quantity", tagged, [text], _quantity),
        ("semver", tagged, [text], _semver),
        ("isQuantity", flag, [text], _parses(_quantity)),
        ("isSemver", flag, [text], _parses(_semver)),
        ("compareTo", whole, [tagged, tagged], _compare),
        ("isGreaterThan", flag, [tagged, tagged], lambda a, b: _compare(a, b) > 0),
        ("isLessThan", flag, [tagged, tagged], lambda a, b: _compare(a, b) < 0),
        ("major", whole, [tagged], lambda a: _rank(a)[0]),
        ("minor", whole, [tagged], lambda a: _rank(a)[1]),
        ("patch", whole, [tagged], lambda a: _rank(a)[2]),
        ("isInteger", flag, [tagged], lambda a: _amount(a).denominator == 1),
        ("asInteger", whole, [tagged], lambda a: int(a["quantity"])),
        ("asApproximateFloat", cel.Type.DOUBLE, [tagged], lambda a: float(_amount(a))),
    ]
    for other in (tagged, whole):
        overloads += [
            ("add", tagged, [tagged, other], lambda a, b: _quantity(_amount(a) + _amount(b))),
            ("sub", tagged, [tagged, other], lambda a, b: _quantity(_amount(a) - _amount(b))),
        ]
    by_name: dict[str, list[cel.Overload]] = {}
    for index, (name, result, parameters, run) in enumerate(overloads):
        overload = cel.Overload(f"{name}_{index}", result, parameters, parameters[0] is tagged, run)
        by_name.setdefault(name, []).append(overload)
    functions = [cel.FunctionDecl(name, each) for name, each in by_name.items()]
    return cel.NewEnv(
        variables={"device": cel.Type.Map(text, cel.Type.DYN)},
        extensions=[
            cel.CelExtension("kubernetes", functions),
            ext_bindings.ExtBindings(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
    )


@lru_cache(maxsize=256)
def _program(expression: str) -> cel.Expression | None:
    try:
        return _environment().compile(expression)
    except (RuntimeError, TypeError):
        return None
