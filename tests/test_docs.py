"""Every link, command and configuration sample in the manual."""

import re
import shlex
from pathlib import Path

import jsonschema
import pytest
import yaml
from markdown_it import MarkdownIt

from whyqueued.cli.main import parse
from whyqueued.config.load import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXT = {page: page.read_text() for page in PAGES}


def samples(*languages):
    return [
        pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
        for page in PAGES
        for token in MarkdownIt().parse(TEXT[page])
        if token.type == "fence" and token.info in languages
    ]


def links(page):
    return re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', TEXT[page])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", TEXT[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_index_has_every_page():
    index = ROOT / "docs" / "README.md"

    assert {(index.parent / each).resolve() for each in links(index)} == set(PAGES[1:]) - {index}


@pytest.mark.parametrize("sample", samples("sh", "console", ""))
def test_commands_parse(sample):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for line in sample.replace("\\\n", "").splitlines():
        line = line.removeprefix("$ ").rpartition(" -- ")[2]
        if line.startswith("whyqueued "):
            words = shlex.split(re.split(" [|>] ", line)[0], comments=True)
            assert parse(words[1:]).command == words[1]
        elif line.startswith("make "):
            assert line.split()[1] in targets


@pytest.mark.parametrize("sample", samples("yaml"))
def test_configuration_samples_load(sample, tmp_path):
    written = yaml.safe_load(sample)
    if "config" in written:
        schema = yaml.safe_load((ROOT / "deploy/chart/values.schema.json").read_text())
        jsonschema.validate(written, schema)
        written = written["config"]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(written))

    config = load_config(tmp_path / "config.yaml")

    assert written.keys() <= set(config.__struct_fields__)
