"""A real Prometheus on loopback."""

import struct
from itertools import groupby

import requests
import yaml

from tests.support.processes import Process, answers, free_port
from tests.support.programs import program


class PrometheusServer(Process):
    def __init__(self, folder, config=None):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config or {}))
        arguments = [
            program("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            "--storage.tsdb.retention.time=10y",
            "--web.enable-remote-write-receiver",
            f"--web.listen-address={address}",
        ]
        ready = f"{self.url}/-/ready"
        super().__init__(arguments, folder / "prometheus.log", lambda: answers(ready))

    def write(self, samples):
        """Store `(labels with __name__, epoch seconds, value)` samples by remote write.

        Prometheus refuses a sample an hour older than its newest, so give all history at once.
        """
        in_order = sorted(samples, key=lambda sample: sample[1])
        for _, batch in groupby(in_order, key=lambda sample: sample[1] // 1800):
            body = b"".join(_field(1, _series(*sample)) for sample in batch)
            # One uncompressed literal is valid Snappy.
            snappy = _varint(len(body)) + b"\xfc" + struct.pack("<I", len(body) - 1) + body
            reply = requests.post(f"{self.url}/api/v1/write", data=snappy, timeout=60)
            assert reply.ok, reply.text


def _series(labels, at, value):
    pairs = (_field(1, k.encode()) + _field(2, v.encode()) for k, v in sorted(labels.items()))
    sample = b"\x09" + struct.pack("<d", value) + b"\x10" + _varint(int(at * 1000))
    return b"".join(_field(1, pair) for pair in pairs) + _field(2, sample)


def _field(number, content):
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
