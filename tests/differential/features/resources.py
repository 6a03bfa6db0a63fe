"""Requests in every place and spelling, and room that is promised to other pods."""

from tests.differential.features.base import Feature
from tests.support.builders import GPU

_MIG = "nvidia.com/mig-1g.10gb"
_PAGES = "hugepages-2Mi"
_SPELLINGS = {
    "cpu": ("0", "250m", "0.5", 1, "1500m", "2", "2e0", "3.0005", "4000001u", "8"),
    "memory": ("512Mi", "1.5Gi", "4G", "8Gi", "8589934593", "1e10", "16000000Ki", "4096m"),
    "ephemeral-storage": ("1Gi", "20G", "50Gi"),
}
_WHOLE = {GPU: ("1", "2", "4", "8", "2000m"), _MIG: ("1", "3"), _PAGES: ("512Mi", "1Gi", "2Gi")}


class Resources(Feature):
    def furnish(self):
        dice = self.dice
        for node in self.nodes:
            status = node["status"]
            extra = {"ephemeral-storage": dice.one("50Gi", "100G", "1Ti")}
            extra |= {_PAGES: dice.one("0", "2Gi")} | ({_MIG: "7"} if dice.chance(0.3) else {})
            status["capacity"] |= extra
            status["allocatable"] |= extra | {"pods": dice.one("2", "3", "8", "8")}
            if dice.chance(0.3):
                status["allocatable"] |= {"cpu": "7910m", "memory": "30000000Ki"}
            if GPU in status["capacity"] and dice.chance(0.15):
                status["allocatable"][GPU] = str(int(status["capacity"][GPU]) - 1)

    def resident(self, pod):
        if self.dice.chance(0.5):
            self.probe(pod)
        if self.dice.chance(0.3):
            self._resize(pod)

    def probe(self, pod):
        dice, spec = self.dice, pod["spec"]
        spec["containers"][0]["resources"] = self._resources()
        if dice.chance(0.2):
            spec["containers"].append(self._container("logs"))
        for index in range(dice.one(0, 0, 1, 2, 3)):
            init = self._container(f"init-{index}") | {"restartPolicy": dice.one("Always", None)}
            spec.setdefault("initContainers", []).append(init)
        if dice.chance(0.2):
            spec["overhead"] = {"cpu": "250m", "memory": dice.one("120Mi", "4Gi")}
        if dice.chance(0.2):
            self._pod_level(spec)

    def _container(self, name):
        return {"name": name, "image": "helper", "resources": self._resources()}

    def _resources(self):
        dice = self.dice
        written = {"requests": {}, "limits": {}}
        for name in dice.some(_SPELLINGS, 0, 3):
            for place in dice.some(written):
                written[place][name] = written["requests"].get(name) or written["limits"].get(
                    name, dice.choice(_SPELLINGS[name])
                )
        if dice.chance(0.4):
            name = dice.one(GPU, GPU, GPU, _MIG, _PAGES)
            written["limits"][name] = dice.choice(_WHOLE[name])
            if name == _PAGES:
                written["requests"]["cpu"] = written["limits"]["cpu"] = "1"
        return written

    def _pod_level(self, spec):
        """The API server wants these to cover the containers' own."""
        dice = self.dice
        for each in (*spec["containers"], *spec.get("initContainers", ())):
            small = {"requests": {"cpu": "250m", "memory": "1Gi"}, "limits": {GPU: "1"}}
            each["resources"] = {place: small[place] for place in dice.some(small, 0, 2)}
        amounts = {"cpu": dice.one("2", "6", "12"), "memory": dice.one("8Gi", "24Gi")}
        chosen = {name: amounts[name] for name in dice.some(amounts)}
        spec["resources"] = dict.fromkeys(dice.some(("requests", "limits")), chosen)
        if dice.chance(0.3):
            spec["resources"] |= {"limits": chosen | {_PAGES: "1Gi"}}

    def _resize(self, pod):
        dice = self.dice

        def amounts():
            return {"cpu": dice.one("500m", "3", "6"), "memory": dice.one("1Gi", "12Gi")}

        for field in ("containers", "initContainers"):
            pod["status"][f"{field[:-1]}Statuses"] = [
                {"name": each["name"], "image": each["image"], "ready": True}
                | {
                    "resources": dice.one(
                        {"requests": amounts()}, {"requests": amounts()}, {}, None
                    )
                }
                | {"allocatedResources": dice.one(amounts(), None)}
                for each in pod["spec"].get(field, ())
            ]
        reason = dice.one("Deferred", "Infeasible")
        waiting = {"type": "PodResizePending", "status": "True", "reason": reason}
        pod["status"]["conditions"] = dice.one([], [waiting])


class Nominations(Feature):
    """Some pods have preempted others, and wait for the room that they were promised."""

    def resident(self, pod):
        running = pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        if running and not pod["spec"].get("resourceClaims") and self.dice.chance(0.25):
            pod["status"] = {"phase": "Pending", "nominatedNodeName": pod["spec"].pop("nodeName")}
            self.probe(pod)

    def probe(self, pod):
        pod["spec"]["priority"] = self.dice.one(-10, 0, 0, 100)
