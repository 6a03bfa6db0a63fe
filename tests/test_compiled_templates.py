"""Compiled templates are kept between runs, and never outlive their source."""

import tempfile

import jinja2
import pytest

from whyqueued.render.compiled import compiled_templates
from whyqueued.render.templates import Wording, environment


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def rendered(source, environment="a", **options):
    loader, cache = jinja2.DictLoader({"t": source}), compiled_templates(environment)
    made = jinja2.Environment(loader=loader, bytecode_cache=cache, **options)
    return made.get_template("t").render()


def test_the_next_run_compiles_nothing(folder, monkeypatch):
    rendered("one")
    monkeypatch.delattr(jinja2.Environment, "compile")

    assert rendered("one") == "one"


def test_an_edit_or_another_environment_gets_its_own_result(folder):
    assert [rendered("one"), rendered("two\n")] == ["one", "two"]
    assert rendered("two\n", "b", keep_trailing_newline=True) == "two\n"


def test_it_works_without_a_temporary_folder(folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "absent"))

    assert rendered("one") == "one"


def test_the_products_templates_are_kept(folder):
    environment.__wrapped__().get_template("bundle/README.md.j2")
    Wording().block("answer/problems.j2", "no such block")

    assert {each.name.split("-")[1] for each in folder.glob("*/*")} == {"documents", "wording"}
