"""A JSON Schema of the configuration file, made from its types, for editors and for Helm."""

import ast
import inspect
import re
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import inspect as types

from whyqueued.config.root import Config
from whyqueued.config.section import DATE, DURATION_PATTERN

Schema = dict[str, Any]

_NULL: Schema = {"type": "null"}
# The loader also takes these in quotes, which is how `helm --set-string` gives them.
_QUOTED = {"integer": r"^-?\d+$", "number": r"^-?\d+(\.\d+)?$", "boolean": "^(true|false)$"}


def config_schema() -> Schema:
    """In draft 7, which every Helm version reads. Keys have only their usual spelling."""
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | _of(types.type_info(Config))


def _of(kind: types.Type) -> Schema:
    match kind:
        case types.Metadata():
            return {"type": ["string", "integer"]} if kind.extra == DATE else _of(kind.type)
        case types.StructType():
            return _section(kind)
        case types.UnionType():
            return _any_of([_of(each) for each in kind.types])
        case types.CollectionType():
            return {"type": "array", "items": _of(kind.item_type)}
        case types.DictType():
            return {"type": "object", "additionalProperties": _of(kind.value_type)}
        case types.LiteralType():
            return _choice(list(map(str, kind.values)))
        case types.EnumType():
            return _choice([each.value for each in kind.cls])
        case _:
            return _scalar(kind)


def _scalar(kind: types.Type) -> Schema:
    match kind:
        case types.StrType(pattern=pattern) if pattern == DURATION_PATTERN:
            return {"type": "string", "pattern": DURATION_PATTERN.replace("smhdw", "smhdwSMHDW")}
        case types.StrType():
            return _given({"type": "string", "pattern": kind.pattern})
        case types.IntType() | types.FloatType():
            name = "integer" if isinstance(kind, types.IntType) else "number"
            limits = {"minimum": kind.ge, "maximum": kind.le, "exclusiveMinimum": kind.gt}
            return _given({"type": [name, "string"], "pattern": _QUOTED[name], **limits})
        case types.BoolType():
            return {"type": ["boolean", "string"], "pattern": _QUOTED["boolean"]}
        case types.NoneType():
            return _NULL
        case types.AnyType():
            return {}
    raise TypeError(f"no JSON Schema for {kind}")


def _section(kind: types.StructType) -> Schema:
    about, properties = _descriptions(kind.cls), {}
    for field in kind.fields:
        schema = _of(field.type)
        if isinstance(field.type, types.StructType):
            schema = _any_of([schema, _NULL])
        plain_default = isinstance(field.default, str | int | float)
        properties[field.encode_name] = schema | _given(
            {
                "description": about.get(field.name),
                "default": field.default if plain_default else None,
            }
        )
    required = [field.encode_name for field in kind.fields if field.required]
    section = {"type": "object", "additionalProperties": False, "properties": properties}
    return _given(section | {"required": required or None})


def _any_of(members: list[Schema]) -> Schema:
    """An optional value stays one schema, since Helm reports every branch of an `anyOf`."""
    others = [each for each in members if each != _NULL]
    if len(others) > 1 or "type" not in others[0]:
        return {"anyOf": members}
    names = others[0]["type"]
    return others[0] | {"type": [*([names] if isinstance(names, str) else names), "null"]}


def _choice(values: list[str]) -> Schema:
    """Editors complete from `examples`; an `enum` would refuse other letter cases."""
    either_case = (re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", each) for each in values)
    return {"type": "string", "pattern": f"^({'|'.join(either_case)})$", "examples": values}


def _descriptions(section: type[msgspec.Struct]) -> dict[str, str]:
    """The docstring under each field, which Python keeps only in the source."""
    found = {}
    for cls in section.__mro__:
        if cls.__module__.startswith("whyqueued"):
            (definition,) = ast.parse(inspect.getsource(cls)).body
            for pair in pairwise(getattr(definition, "body", ())):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = " ".join(text.split())
    return found


def _given(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if value is not None}
