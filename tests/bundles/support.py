"""Exporting a bundle and answering from it."""

import io
import json
from pathlib import Path
from zipfile import ZipFile

import msgspec

from tests.support.answers import explainer_for
from whyqueued.access.audience import EVERYTHING, Audience
from whyqueued.bundle.read import read_bundle
from whyqueued.config.root import Config
from whyqueued.diagnosis.report.lookup import Query
from whyqueued.kube.dump import read_dump

CASES = sorted(path.parent for path in (Path(__file__).parents[1] / "cases").glob("*/expect.json"))


def only(namespace):
    return Audience(grants=frozenset({namespace}))


def recorded(case):
    """An explainer for the case's cluster, and the query that it was recorded for."""
    expected = json.loads((case / "expect.json").read_text())
    query = Query.parse(expected["target"], expected["namespace"])
    return explainer_for(read_dump(str(case / "cluster.json"))), query


def replayed(path):
    replay = read_bundle(str(path))
    explainer = explainer_for(
        replay.snapshot, config=Config(**msgspec.structs.asdict(replay.policy))
    )
    return explainer.explain(Query.of(replay.snapshot.cluster, replay.ref), EVERYTHING, nodes=True)


def files_of(data):
    with ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files, **options):
    packed = io.BytesIO()
    with ZipFile(packed, "w", **options) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()
