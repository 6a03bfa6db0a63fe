"""Device selectors in cel-python, with the functions that Kubernetes adds. Slow to import."""

import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, NamedTuple

import celpy
from celpy.celtypes import BoolType, DoubleType, IntType, ListType, MapType, StringType
from celpy.evaluation import Activation, CELEvalError, Evaluator, base_functions

from whyqueued.model.devices import Attribute
from whyqueued.model.quantities import parse_quantity

_MAX_LENGTH = 10 * 1024
_MAX_STEPS = 50_000
_MACROS = {"has", "bind", "all", "exists", "exists_one", "map", "filter", "dyn"}
_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)


class Unsupported(Exception):
    """Kubernetes may well have an answer, but we cannot compute it."""


class NoSuchAttribute(Exception):
    """The selector reads something that the device does not publish."""


class _Version(NamedTuple):
    major: int
    minor: int
    patch: int
    released: bool
    prerelease: tuple[tuple[bool, int, str], ...]


def _version(text: str) -> _Version:
    if (match := _VERSION.fullmatch(text)) is None:
        raise ValueError(text)
    *numbers, tag = match.groups()
    parts = tag.split(".") if tag else []
    ranks = tuple((False, int(p), "") if p.isdigit() else (True, 0, p) for p in parts)
    major, minor, patch = map(int, numbers)
    return _Version(major, minor, patch, not tag, ranks)


def _compare(left: Any, right: Any) -> IntType:
    if type(left) not in (Fraction, _Version) or type(left) is not type(right):
        raise TypeError("no such overload")
    return IntType((left > right) - (left < right))


def _equal(left: Any, right: Any) -> Any:
    """Attributes are typed at run time, where unlike plain values are simply unequal."""
    kinds = {type(left), type(right)}
    if len(kinds) == 2 and kinds <= {BoolType, IntType, StringType}:
        return BoolType(False)
    return base_functions["_==_"](left, right)


def _parses(parse: Callable[[str], object]) -> Callable[[str], BoolType]:
    def check(text: str) -> BoolType:
        try:
            parse(str(text))
        except ValueError:
            return BoolType(False)
        return BoolType(True)

    return check


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "_==_": _equal,
    "_!=_": lambda left, right: base_functions["!_"](_equal(left, right)),
    "quantity": lambda text: parse_quantity(str(text)),
    "isQuantity": _parses(parse_quantity),
    "semver": _version,
    "isSemver": _parses(_version),
    "compareTo": _compare,
    "isGreaterThan": lambda left, right: BoolType(_compare(left, right) > IntType(0)),
    "isLessThan": lambda left, right: BoolType(_compare(left, right) < IntType(0)),
    "major": lambda version: IntType(version.major),
    "minor": lambda version: IntType(version.minor),
    "patch": lambda version: IntType(version.patch),
    "isInteger": lambda amount: BoolType(amount.denominator == 1),
    "asInteger": lambda amount: IntType(int(str(amount))),
    "asApproximateFloat": lambda amount: DoubleType(float(amount)),
    "add": lambda amount, more: amount + Fraction(more),
    "sub": lambda amount, less: amount - Fraction(less),
    "lowerAscii": lambda text: StringType(text.encode().lower().decode()),
    "upperAscii": lambda text: StringType(text.encode().upper().decode()),
    "trim": lambda text: StringType(text.strip()),
    "split": lambda text, mark: ListType(map(StringType, text.split(mark))),
    "indexOf": lambda text, part: IntType(text.find(part)),
}
_VALUES: dict[str, Callable[[str], Any]] = {
    "string": StringType,
    "int": lambda text: IntType(int(text)),
    "bool": lambda text: BoolType(text == "true"),
    "version": _version,
    "capacity": parse_quantity,
}


class _Run:
    def __init__(self) -> None:
        self.steps = 0
        self.missing = ""


class _Traits(MapType):
    def __init__(self, run: _Run) -> None:
        super().__init__()
        self.run = run

    def __missing__(self, name: str) -> Any:
        self.run.missing = str(name)
        raise KeyError(name)


class _Domains(_Traits):
    def __missing__(self, name: str) -> Any:
        return _Traits(self.run)


class _Evaluator(Evaluator):
    """Adds `cel.bind`, and a bound on the work: `check` runs selectors nobody has vetted."""

    def __init__(self, ast: Any, activation: Activation, run: _Run) -> None:
        super().__init__(ast, activation)
        self.run = run

    def sub_evaluator(self, ast: Any) -> Evaluator:
        return _Evaluator(ast, self.activation, self.run)

    def member(self, tree: Any) -> Any:
        self.run.steps += 1
        if self.run.steps > _MAX_STEPS:
            raise Unsupported
        value = super().member(tree)
        if isinstance(value, str | bytes | list) and len(value) > _MAX_LENGTH:
            raise Unsupported
        return value

    def member_dot_arg(self, tree: Any) -> Any:
        if tree.children[1] != "bind":
            return super().member_dot_arg(tree)
        name, value, body = tree.children[2].children
        bound = next(name.find_data("ident")).children[0].value
        inner = self.sub_evaluator(body).set_activation({bound: self.visit(value)})
        return inner.visit(body)


def evaluate(expression: str, driver: str, attributes: Iterable[Attribute]) -> bool:
    run = _Run()
    try:
        program = _program(expression)
        evaluator = _Evaluator(program.ast, program.new_activation(), run)
        result = evaluator.evaluate({"device": _device(driver, attributes, run)})
    except CELEvalError:
        raise (NoSuchAttribute(run.missing) if run.missing else Unsupported) from None
    except Exception as error:
        # cel-python lets built-in exceptions of every kind escape from odd expressions.
        raise Unsupported from error
    if not isinstance(result, bool | BoolType):
        raise Unsupported
    return bool(result)


def _device(driver: str, attributes: Iterable[Attribute], run: _Run) -> MapType:
    groups = {"attributes": _Domains(run), "capacity": _Domains(run)}
    for each in attributes:
        domains: Any = groups["capacity" if each.type == "capacity" else "attributes"]
        traits = domains.setdefault(StringType(each.domain), _Traits(run))
        traits[StringType(each.name)] = _VALUES[each.type](each.value)
    fields = {"driver": StringType(driver), **groups}
    return MapType({StringType(name): value for name, value in fields.items()})


@cache
def _environment() -> celpy.Environment:
    return celpy.Environment()


@lru_cache(maxsize=256)
def _program(expression: str) -> celpy.Runner:
    if len(expression) > _MAX_LENGTH:
        raise Unsupported
    tree = _environment().compile(expression)
    called = {str(each.children[0]) for each in tree.find_data("ident_arg")}
    called |= {str(each.children[1]) for each in tree.find_data("member_dot_arg")}
    # An unknown function is an error, and `||` or `has` could swallow it unseen.
    if called - _MACROS - _FUNCTIONS.keys() - base_functions.keys():
        raise Unsupported
    return celpy.InterpretedRunner(_environment(), tree, _FUNCTIONS)
