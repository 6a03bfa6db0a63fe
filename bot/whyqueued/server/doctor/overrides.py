"""Compares an operator's templates with the bundled ones, which change between releases."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import jinja2
from jinja2 import meta, nodes

from whyqueued.config.root import Config
from whyqueued.errors import UserError
from whyqueued.model.findings import Fact
from whyqueued.render.templates import environment, naming_mistakes, template_name
from whyqueued.server.doctor.results import Results, did_you_mean


def check_overrides(config: Config) -> Results:
    if config.templates is None:
        return
    if not Path(config.templates).is_dir():
        raise UserError(f"templates: {config.templates} is not a folder.")
    ours, theirs = environment(), environment(config.templates)
    bundled = ours.list_templates(extensions=["j2"])
    # A mounted ConfigMap keeps its files under `..data` as well.
    own = jinja2.FileSystemLoader(config.templates, followlinks=True).list_templates()
    trees = {}
    for path in (each for each in own if each.endswith(".j2") and not each.startswith(".")):
        try:
            with naming_mistakes(path, config.templates):
                theirs.get_template(path)
            trees[path] = _parse(theirs, path)
        except UserError as error:
            yield "fail", str(error)
    helpers = {name for tree in trees.values() for name in meta.find_referenced_templates(tree)}
    for path, tree in trees.items():
        if path in bundled:
            problems = _differences(path, tree, _parse(ours, path))
            yield from (("warn", f"The template {path} {problem}") for problem in problems)
        elif path not in helpers:
            hint = did_you_mean(path, bundled) or " Check its name and folder."
            yield "warn", f"The template {path} overrides nothing.{hint}"


def _parse(env: jinja2.Environment, path: str) -> nodes.Template:
    assert env.loader is not None
    return env.parse(env.loader.get_source(env, path)[0])


def _differences(path: str, theirs: nodes.Template, ours: nodes.Template) -> Iterator[str]:
    used = {each.name for each in theirs.find_all(nodes.Name)}
    used |= {each.attr for each in theirs.find_all(nodes.Getattr)}
    yield from _macros(theirs, ours, used)
    yield from _blocks(path, theirs, ours, used)
    if fact := next(
        (f for f in _facts(Fact) if template_name(f) == PurePosixPath(path).name), None
    ):
        read = {e.attr for e in theirs.find_all(nodes.Getattr) if e.node == nodes.Name("f", "load")}
        for field in sorted(read.difference(dir(fact))):
            near = did_you_mean(field, fact.__struct_fields__)
            yield f"reads f.{field}, which it is no longer given.{near}"


def _macros(theirs: nodes.Template, ours: nodes.Template, used: set[str]) -> Iterator[str]:
    expected = {each.name: each for each in ours.find_all(nodes.Macro)}
    for macro in theirs.find_all(nodes.Macro):
        if bundled := expected.get(macro.name):
            required = len(macro.args) - len(macro.defaults)
            if not required <= len(bundled.args) <= len(macro.args):
                arguments = ", ".join(each.name for each in bundled.args)
                yield f"has the macro {macro.name}, which is now {macro.name}({arguments})."
        elif macro.name not in used:
            near = did_you_mean(macro.name, expected)
            yield f"has the macro {macro.name}, which nothing calls.{near}"


def _blocks(
    path: str, theirs: nodes.Template, ours: nodes.Template, used: set[str]
) -> Iterator[str]:
    given, expected = (_block_names(each) for each in (theirs, ours))
    if missing := sorted(expected - given):
        yield f"lacks the block {' and '.join(missing)}, so that part of the answer is left out."
    if (extra := given - expected - used) and path.startswith("facts/"):
        # Any fact may have a block that the bundled wording of this one does without.
        env = environment()
        for other in env.list_templates(filter_func=lambda each: each.startswith("facts/")):
            extra -= _block_names(_parse(env, other))
    for name in sorted(extra):
        yield f"has the block {name}, which nothing shows.{did_you_mean(name, expected)}"


def _block_names(tree: nodes.Template) -> set[str]:
    return {each.name for each in tree.find_all(nodes.Block)}


def _facts(base: type[Fact]) -> Iterator[type[Fact]]:
    for each in base.__subclasses__():
        yield each
        yield from _facts(each)
