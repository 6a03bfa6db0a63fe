"""Rules about the other pods on a node or in its domain."""

from tests.claims.builders import HOST, ZONE
from tests.differential.features.base import APPS, NAMESPACES, RACK, REQUIRED, Feature

_TOPOLOGIES = (HOST, HOST, ZONE, RACK)


class HostPorts(Feature):
    def probe(self, pod):
        dice, spec = self.dice, pod["spec"]
        spec["hostNetwork"] = dice.chance(0.2)
        holder = spec["containers"][0]
        if dice.chance(0.3):
            holder = {"name": "proxy", "image": "proxy", "restartPolicy": dice.one("Always", None)}
            spec.setdefault("initContainers", []).append(holder)
        holder["ports"] = [
            {
                "containerPort": number,
                "hostPort": dice.one(0, number, number, number),
                "protocol": dice.one("", "TCP", "UDP", "SCTP"),
                "hostIP": dice.one("", "0.0.0.0", "10.0.0.1", "10.0.0.2", "::"),
            }
            for number in dice.some((8080, 29500, 6006))
        ]

    resident = probe


class _Selecting(Feature):
    def selector(self, pod):
        dice = self.dice
        own = pod["metadata"]["labels"]["app"]
        if dice.chance(0.1):
            return dice.one(None, {})
        if dice.chance(0.7):
            return {"matchLabels": {"app": dice.one(own, own, dice.choice(APPS))}}
        key, values = dice.one(("app", APPS), ("tier", ("a", "b")))
        operator = dice.one("In", "In", "NotIn", "Exists", "DoesNotExist")
        values = dice.some(values) if operator.endswith("In") else []
        return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


class PodAffinity(_Selecting):
    def resident(self, pod):
        if self.dice.chance(0.15):
            self._require(pod, self.dice.one("podAffinity", "podAntiAffinity", "podAntiAffinity"))

    def probe(self, pod):
        for kind in self.dice.some(("podAffinity", "podAntiAffinity"), 0, 2):
            self._require(pod, kind)

    def _require(self, pod, kind):
        terms = self.dice.several(lambda: self._term(pod), 1, 1, 2)
        pod["spec"].setdefault("affinity", {})[kind] = {REQUIRED: terms}

    def _term(self, pod):
        dice = self.dice
        term = {"topologyKey": dice.choice(_TOPOLOGIES), "labelSelector": self.selector(pod)}
        if dice.chance(0.25):
            term["namespaces"] = dice.some(NAMESPACES)
        if dice.chance(0.25):
            by_label = {"matchLabels": {"org": dice.one("research", "product", "none")}}
            term["namespaceSelector"] = dice.one({}, by_label, by_label)
        if term["labelSelector"] is not None and dice.chance(0.25):
            term[dice.one("matchLabelKeys", "mismatchLabelKeys")] = ["revision"]
        return term


class Spread(_Selecting):
    def probe(self, pod):
        keys = dict.fromkeys(self.dice.several(lambda: self.dice.choice(_TOPOLOGIES), 1, 1, 2, 3))
        pod["spec"]["topologySpreadConstraints"] = [self._constraint(pod, key) for key in keys]

    def _constraint(self, pod, key):
        dice = self.dice
        soft = dice.chance(0.1)
        rule = {
            "topologyKey": key,
            "maxSkew": dice.one(1, 1, 1, 2, 3),
            "whenUnsatisfiable": "ScheduleAnyway" if soft else "DoNotSchedule",
            "labelSelector": self.selector(pod),
            "minDomains": None if soft else dice.one(None, None, 2, 4, 30),
            "nodeAffinityPolicy": dice.one(None, "Honor", "Ignore"),
            "nodeTaintsPolicy": dice.one(None, "Honor", "Ignore"),
        }
        if rule["labelSelector"] is not None and dice.chance(0.25):
            rule["matchLabelKeys"] = ["revision"]
        return rule
