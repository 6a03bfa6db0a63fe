"""Bundles that are old, moved, damaged, too large or too new."""

import json
import random
from hashlib import sha256
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED

import pytest

from tests.bundles.support import files_of, replayed, zipped
from whyqueued.bundle import read
from whyqueued.errors import UserError

pytestmark = pytest.mark.slow

# Never write these files again: they stand for the bundles that people already have.
GOLDEN = Path(__file__).with_name("format-1-queued.zip")
DATA = GOLDEN.read_bytes()
FILES = files_of(DATA)


def with_manifest(files=FILES, **changes):
    manifest = json.loads(files["whyqueued.json"]) | changes
    return files | {"whyqueued.json": json.dumps(manifest)}


def with_snapshot(data):
    files = FILES | {"snapshot.json": data}
    return with_manifest(files, snapshot_sha256=sha256(data).hexdigest())


def saved(folder, data):
    (folder / "bundle.zip").write_bytes(data)
    return folder / "bundle.zip"


def test_a_bundle_of_format_1_still_gives_its_answer():
    answer = replayed(GOLDEN)

    assert (answer.stage, answer.cause) == ("admission", "queue_quota_full")
    assert (answer.workload.name, answer.schedulable_replicas) == ("train", 0)


def test_a_bundle_with_folded_pods_still_gives_its_answer():
    answer = replayed(GOLDEN.with_name("format-1-fragmented.zip"))

    assert (answer.workload.name, answer.cause) == ("llama-ft", "fragmented")


def test_a_bundle_may_be_unpacked_and_zipped_again(tmp_path):
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)
    nested = {f"bundle/{name}": data for name, data in FILES.items()}
    again = saved(tmp_path, zipped({"__MACOSX/bundle/._snapshot.json": b"", **nested}))

    assert read.is_bundle(str(tmp_path))
    assert replayed(tmp_path) == replayed(again) == replayed(GOLDEN)


def test_a_kind_from_a_later_version_is_reported_as_unread(tmp_path):
    stored = json.loads(FILES["snapshot.json"])
    stored["records"]["Hologram"] = [{"name": "a"}]

    answer = replayed(saved(tmp_path, zipped(with_snapshot(json.dumps(stored).encode()))))

    assert "Hologram" in [each.kind for each in answer.unread]


ORPHAN = json.loads(FILES["snapshot.json"]) | {"siblings": [[99, "a", "", "", None, None, {}]]}
REFUSED = {
    "empty": (b"", "damaged or cut short"),
    "cut short": (DATA[: len(DATA) // 2], "damaged or cut short"),
    "another zip": (zipped({"notes.txt": "hello"}), "not a whyqueued bundle"),
    "half of one": (zipped({"whyqueued.json": FILES["whyqueued.json"]}), "no snapshot.json"),
    "newer": (zipped(with_manifest(format=2, written_by=[])), "newer whyqueued.*format 2"),
    "edited": (zipped(FILES | {"snapshot.json": b"{}"}), "changed after it was written"),
    "nonsense inside": (zipped(with_snapshot(b'{"now": "soon"}')), "damaged"),
    "a pod like none": (zipped(with_snapshot(json.dumps(ORPHAN).encode())), "damaged"),
    "deeply nested": (zipped(with_snapshot(b'{"x":' + b"[" * 100_000)), "damaged"),
    "packed oddly": (zipped(FILES, compression=ZIP_BZIP2), "Unpack it first"),
}


@pytest.mark.parametrize(("data", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_file_and_the_cause(data, reason, tmp_path):
    with pytest.raises(UserError, match=f"bundle.zip: .*{reason}"):
        read.read_bundle(str(saved(tmp_path, data)))


def test_an_oversized_zip_is_refused_unopened(tmp_path):
    with (tmp_path / "bundle.zip").open("wb") as sparse:
        sparse.truncate(read.MAX_ZIP_BYTES + 1)

    with pytest.raises(UserError, match="limit of 64 MiB"):
        read.read_bundle(str(tmp_path / "bundle.zip"))


def test_a_small_zip_that_unpacks_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(read, "MAX_SNAPSHOT_BYTES", 1 << 20)
    swollen = zipped(with_snapshot(b" " * (2 << 20)), compression=ZIP_DEFLATED)

    with pytest.raises(UserError, match=r"unpacked, its snapshot\.json is larger than the limit"):
        read.read_bundle(str(saved(tmp_path, swollen)))


def test_random_damage_is_refused_or_changes_nothing(tmp_path):
    chance, intact, refused = random.Random(1), replayed(GOLDEN), 0
    for _ in range(300):
        data = bytearray(DATA)
        # The end holds the zip's directory.
        data[-1 - chance.randrange(chance.choice([600, len(data)]))] ^= chance.randrange(1, 256)
        try:
            assert replayed(saved(tmp_path, data)) == intact
        except UserError:
            refused += 1
    assert refused


def places(value):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(each, dict | list):
            yield from places(each)


def test_random_edits_with_a_matching_checksum_are_answered_or_refused(tmp_path):
    chance, outcomes = random.Random(2), set()
    odd = [None, "", "`\x1b[2J", 0, -1, 2**62, 1e300, [], {}, True]
    for _ in range(400):
        stored = json.loads(FILES["snapshot.json"])
        parent, key = chance.choice(list(places(stored)))
        alike = [each for each in odd if type(each) is type(parent[key])]
        parent[key] = chance.choice(alike + odd[:1])
        try:
            path = saved(tmp_path, zipped(with_snapshot(json.dumps(stored).encode())))
            outcomes.add(bool(replayed(path).summary))
        except UserError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
