import importlib
import pkgutil

import pytest

import whyqueued.diagnosis
from tests.support.answers import ask
from tests.support.builders import job, node
from whyqueued.model.findings import Fact
from whyqueued.render.templates import environment, template_name

pytestmark = pytest.mark.slow


def kinds_of(cls):
    """A class that only groups others has no words of its own."""
    for child in cls.__subclasses__():
        yield from kinds_of(child)
        groups = child.__name__.startswith("_") or not child.__struct_fields__
        if not (groups and child.__subclasses__()):
            yield child


def test_every_fact_has_a_template_and_every_template_a_fact():
    for module in pkgutil.walk_packages(whyqueued.diagnosis.__path__, "whyqueued.diagnosis."):
        importlib.import_module(module.name)
    paths = environment().list_templates(filter_func=lambda path: path.startswith("facts/"))
    files = [name for path in paths if not (name := path.rpartition("/")[2]).startswith("_")]

    facts = {cls for cls in kinds_of(Fact) if cls.__module__.startswith("whyqueued.")}

    assert sorted(files) == sorted(map(template_name, facts))


def test_every_template_compiles():
    names = environment().list_templates(extensions=["j2"])

    assert all(environment().get_template(name).name == name for name in names)


def test_an_operator_can_reword_a_cause(tmp_path):
    override = tmp_path / "facts" / "admission" / "suspended.j2"
    override.parent.mkdir(parents=True)
    override.write_text("{% block headline %}it is napping{% endblock %}")

    answer = ask("x", node("a"), job("x", suspend=True), templates=str(tmp_path))

    assert answer.summary.endswith(": it is napping.")
