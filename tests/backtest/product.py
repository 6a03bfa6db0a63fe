"""Puts one question about a traced job to `whyqueued explain`, with nothing from the future."""

import contextlib
import csv
import io
import json
from math import isfinite
from unittest import mock

import msgspec
import numpy as np

from whyqueued.cli.main import main
from whyqueued.demo import manifests
from whyqueued.diagnosis.outlook.forecast import forecaster
from whyqueued.model.history import HISTORY_FOR_FORECASTS

# Trace times start near zero. This is a midnight in 2023.
EPOCH = 1_672_531_200
_HEADER = "name,gpus,submitted,started,ended,namespace,queue,owner,limit,forecast"


def ask(folder, queue, job, now, strict, issued):
    """Seconds until p10, p50 and p90, and what the server would keep of that forecast.

    `issued` has the earlier forecasts, by job.
    """
    known = range(np.searchsorted(queue["submit"], now, "right"))
    live = [n for n in known if queue["end"][n] > now]
    dump, history = folder / "cluster.json", folder / "history.csv"
    items = list(_cluster(queue, live, now, strict))
    dump.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    with history.open("w", newline="") as file:
        file.write(f"{_HEADER}\n")
        rows = sorted({*known[-HISTORY_FOR_FORECASTS:], *live})
        csv.writer(file).writerows(_row(queue, n, now, issued.get(n)) for n in rows)
    words = ["explain", f"ml/{name_of(job)}", "--from", str(dump), "--history", str(history)]
    made, real = [], forecaster.forecast_of

    def noting(*given):
        made.append(real(*given))
        return made[-1]

    with (
        mock.patch.object(forecaster, "forecast_of", noting),
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        assert main([*words, "-o", "json"]) == 0
    start = json.loads(printed.getvalue())["start"]
    seconds = [start[p] and start[p] - EPOCH - now for p in ("p10", "p50", "p90")]
    return seconds, made[0].issued if made else None


def _row(queue, n, now, forecast):
    times = (queue[column][n] for column in ("submit", "start", "end"))
    limit = queue["limit"][n]
    return [
        name_of(n),
        int(queue["gpus"][n]),
        *(int(EPOCH + each) if each <= now else "" for each in times),
        "ml",
        "gpus",
        _owner(queue, n),
        int(limit) if isfinite(limit) else "",
        msgspec.json.encode(forecast).decode() if forecast else "",
    ]


def name_of(n):
    """Padded, so that jobs submitted in one second keep the trace's order."""
    return f"job-{n:06}"


def _owner(queue, n):
    return f"user-{queue['user'][n]:.0f}" if queue["user"][n] else ""


def _cluster(queue, live, now, strict):
    """One Kueue queue, and one node as large as its quota: the traces have no placement."""
    gpus = queue["capacity"]
    pool = manifests.Pool("gpus", "GPU", "large", gpus, cpu=16 * gpus, memory_gib=80 * gpus)
    node = manifests.node("node", pool, EPOCH + now, None)
    node["status"]["capacity"]["pods"] = str(gpus)
    yield node
    yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}}
    yield from manifests.queue(pool, gpus, "StrictFIFO" if strict else "BestEffortFIFO", ["ml"])
    for n in live:
        runs, limit = queue["start"][n] <= now, queue["limit"][n]
        job = manifests.Job(
            namespace="ml",
            name=name_of(n),
            owner=_owner(queue, n),
            pool=pool,
            replicas=1,
            gpus=int(queue["gpus"][n]),
            hours=(now - queue["start" if runs else "submit"][n] - 0.01) / manifests.HOUR,
            on=("node",) if runs else (),
            limit_hours=limit / manifests.HOUR if isfinite(limit) else None,
            state="running" if runs else "queued",
        )
        yield from manifests.job(job, EPOCH + now)
