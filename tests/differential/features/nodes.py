"""Rules about the node alone."""

from tests.claims.builders import HOST, ZONE
from tests.differential.features.base import MODEL, MODELS, RACK, REQUIRED, ZONES, Feature

_EFFECTS = ("NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule")
_TAINTS = {
    "team": ("vision", "speech"),
    "nvidia.com/gpu": ("", "present"),
    "spot": ("true",),
    "node.kubernetes.io/disk-pressure": ("",),
    "node.kubernetes.io/unschedulable": ("",),
    "node-role.kubernetes.io/control-plane": ("",),
}
_GENERATION = "example.com/generation"


class Taints(Feature):
    def furnish(self):
        dice = self.dice
        crowded = dice.chance(0.5)
        for node in self.nodes:
            node["spec"]["unschedulable"] = dice.chance(0.15)
            node["spec"]["taints"] = [
                {"key": key, "value": dice.choice(_TAINTS[key]), "effect": dice.choice(_EFFECTS)}
                for key in dice.some(_TAINTS, int(crowded), 1 + crowded)
            ]

    def probe(self, pod):
        pod["spec"]["tolerations"] = self.dice.several(self._toleration, 0, 1, 2, 4, 6)

    def _toleration(self):
        dice = self.dice
        key, effect = dice.choice(list(_TAINTS)), dice.one("", "", *_EFFECTS)
        if dice.chance(0.5):
            return {"key": "" if dice.chance(0.1) else key, "operator": "Exists", "effect": effect}
        value = dice.choice(_TAINTS[key])
        return {"key": key, "operator": dice.one("", "Equal"), "value": value, "effect": effect}


class NodeAffinity(Feature):
    def furnish(self):
        for node in self.nodes:
            if self.dice.chance(0.8):
                value = self.dice.one("1", "2", "03", "10", "new", "")
                node["metadata"]["labels"][_GENERATION] = value

    def probe(self, pod):
        dice = self.dice
        if dice.chance(0.4):
            keys = dice.some(self._labels())
            pod["spec"]["nodeSelector"] = {key: dice.choice(self._labels()[key]) for key in keys}
        if "nodeSelector" not in pod["spec"] or dice.chance(0.4):
            terms = {"nodeSelectorTerms": dice.several(self._term, 1, 1, 2, 3)}
            pod["spec"].setdefault("affinity", {})["nodeAffinity"] = {REQUIRED: terms}

    def _labels(self):
        return {
            ZONE: ZONES,
            MODEL: (*MODELS, "h100"),
            RACK: ("r0", "r1", "r2"),
            HOST: self.node_names,
            _GENERATION: ("1", "2", "3", "new", ""),
        }

    def _term(self):
        return {
            "matchExpressions": self.dice.several(self._expression, 0, 1, 1, 1, 2, 2),
            "matchFields": self.dice.several(self._field, 0, 0, 0, 0, 1, 2),
        }

    def _expression(self):
        dice = self.dice
        key = dice.choice(list(self._labels()))
        match operator := dice.one("In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"):
            case "In" | "NotIn":
                return {"key": key, "operator": operator, "values": dice.some(self._labels()[key])}
            case "Gt" | "Lt":
                bound = dice.one("1", "2", "3", "9", "new")
                return {"key": _GENERATION, "operator": operator, "values": [bound]}
        return {"key": key, "operator": operator}

    def _field(self):
        operator, name = self.dice.one("In", "NotIn"), self.dice.one(*self.node_names, "gone")
        return {"key": "metadata.name", "operator": operator, "values": [name]}
