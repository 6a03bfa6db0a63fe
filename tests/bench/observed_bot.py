"""`whyqueued`, with one more thread that writes down how far behind its snapshot is."""

import sys
import threading
import time
from pathlib import Path

from whyqueued.cli.main import main
from whyqueued.kube.live import LiveCluster
from whyqueued.model.pods import Pod


def _observe(live, log, namespace, name):
    live.wait_ready(600)
    with log.open("w", buffering=1) as out:
        while True:
            snapshot = live.snapshot()
            clock = snapshot.get(Pod, name, namespace)
            behind = snapshot.now - float(clock.labels["sent"]) if clock else 0
            print(snapshot.now, behind, int(snapshot.stale_since is not None), file=out)
            time.sleep(0.1)


if __name__ == "__main__":
    log, namespace, name = (sys.argv.pop(1) for _ in range(3))
    start = LiveCluster.start

    def start_observed(live):
        start(live)
        arguments = [live, Path(log), namespace, name]
        threading.Thread(target=_observe, args=arguments, daemon=True).start()

    LiveCluster.start = start_observed
    sys.exit(main())
