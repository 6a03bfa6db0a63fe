"""Dynamic Resource Allocation: published devices, and claims that select among them."""

import itertools

from tests.claims import builders as b
from tests.claims.builders import GPUS, ZONE
from tests.differential.features.base import MODELS, Feature

_LINKS = "link.example.com"
_MINE = f"device.attributes['{GPUS}']"
_MEMORY = f"device.capacity['{GPUS}'].memory"
_SELECTORS = (
    f"{_MINE}.model == 'H100'",
    f"{_MINE}.model != 'L4'",
    f"{_MINE}['model'] in ['A100', 'L4']",
    f"{_MINE}.model.lowerAscii().matches('^[ah]1')",
    f"{_MINE}.numa < 1 || {_MINE}.model.startsWith('A')",
    f"{_MEMORY}.compareTo(quantity('80Gi')) >= 0",
    f"{_MEMORY}.isGreaterThan(quantity('30G'))",
    f"{_MINE}.driverVersion.isLessThan(semver('570.10.0'))",
    f"{_MINE}.driverVersion.major() == 570",
    f"cel.bind(card, {_MINE}, card.numa == 1 && card.model.size() == 4)",
    f"has({_MINE}.nvlink) && {_MINE}.nvlink",
    f"!('nvlink' in {_MINE})",
    f"{_MINE}.?nvlink.orValue(false)",
    f"{_MINE}.nvlink",
)


class Devices(Feature):
    def furnish(self):
        dice = self.dice
        self._serial = itertools.count()
        self._free, self._held = {}, {}
        self.objects += [b.device_class(), b.device_class(_LINKS)]
        for name in self.node_names:
            if dice.chance(0.8):
                cards = self._cards()
                self._free[name] = [each["name"] for each in cards]
                self.objects += self._slices(name, cards)
        links = [b.device(f"link-{index}", numa=index % 2) for index in range(dice.one(2, 5))]
        where = dice.one({"allNodes": True}, {"nodeSelector": b.within(ZONE, "east", "west")})
        self.objects.append(b.device_slice("fabric", links, driver=_LINKS, **where))

    def resident(self, pod):
        free = self._free.get(pod["spec"]["nodeName"])
        if free and pod["status"]["phase"] == "Running" and self.dice.chance(0.5):
            name = f"held-{next(self._serial)}"
            taken = [free.pop(free.index(each)) for each in self.dice.some(free)]
            pod["spec"]["resourceClaims"] = b.sharing(name)
            self.objects.append(b.allocated(name, pod["spec"]["nodeName"], taken, pod))
            self._held.setdefault(pod["metadata"]["namespace"], []).append(name)

    def probe(self, pod):
        dice, namespace = self.dice, pod["metadata"]["namespace"]
        entries = []
        for _ in range(dice.one(1, 1, 1, 2)):
            name = f"wanted-{next(self._serial)}"
            if dice.chance(0.7):
                self.objects.append(b.device_template(name, self._demand(), namespace=namespace))
                entries += b.templated(name)
            else:
                self.objects.append(b.device_claim(name, self._demand(), namespace=namespace))
                entries += b.sharing(name)
        if namespace in self._held and dice.chance(0.15):
            entries[:1] = b.sharing(dice.choice(self._held[namespace]))
        pod["spec"]["resourceClaims"] = entries

    def _cards(self):
        dice = self.dice
        common = {"driverVersion": {"version": dice.one("535.1.0", "570.9.1", "570.10.0-rc.1")}}
        common |= dice.one({}, {"nvlink": True}, {"nvlink": True}, {"nvlink": False})
        models = dice.some(MODELS, 1, dice.one(1, 1, 2))
        memory = dice.one("24Gi", "81559Mi", "80Gi")
        return [
            b.device(f"gpu-{n}", memory, model=dice.choice(models), numa=dice.one(0, 1), **common)
            for n in range(dice.one(1, 2, 4, 6))
        ]

    def _slices(self, node, cards):
        """One pool, at times in two parts, with a part missing, or beside an outdated one."""
        dice = self.dice
        parts = [cards] if dice.chance(0.7) else [cards[:1], cards[1:]]
        promised = len(parts) + dice.chance(0.05)
        slices = [b.device_slice(node, part, generation=2) for part in parts]
        for index, each in enumerate(slices):
            each["metadata"]["name"] += f"-{index}"
            each["spec"]["pool"]["resourceSliceCount"] = promised
        return slices + dice.several(lambda: b.device_slice(node, self._cards()), 0, 0, 0, 1)

    def _demand(self):
        dice = self.dice
        requests = dice.several(self._request, 1, 1, 1, 2)
        if not dice.chance(0.3):
            return b.demand(*requests)
        same = f"{GPUS}/{dice.one('numa', 'model', 'nvlink')}"
        return b.demand(*requests, same=same, between=dice.one((), ("r0",)))

    def _request(self):
        if self.dice.chance(0.2):
            return self.dice.several(self._option, 2, 3)
        return self._option() | ({"adminAccess": True} if self.dice.chance(0.05) else {})

    def _option(self):
        dice = self.dice
        if dice.chance(0.12):
            return b.option(dice.one(1, 2), of="typo.example.com" if dice.chance(0.1) else _LINKS)
        return b.option(dice.one(1, 1, 1, 2, 2, 4, "all"), *dice.some(_SELECTORS, 0, 1))
