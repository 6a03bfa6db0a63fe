"""Claims in every state, the disks they have or could get, and limits on attaching them."""

import itertools

from tests.claims import builders as b
from tests.claims.builders import HOST, ZONE
from tests.differential.features.base import ZONES, Feature
from tests.support.builders import stamp

_OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
_EBS = "ebs.csi.aws.com"
_SIZES = ("5Gi", "10Gi", "20Gi")
_MODES = ("ReadWriteOnce", "ReadWriteOnce", "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod")
_WAITING = ("local", "local", "zonal", "anywhere", "measured")


class Volumes(Feature):
    def furnish(self):
        dice = self.dice
        self._serial = itertools.count()
        self._bound = {}
        self.objects += [
            b.storage_class("local", provisioner=None),
            b.storage_class("zonal", zones=dice.some(ZONES)),
            b.storage_class("anywhere", default=True),
            b.storage_class("measured", provisioner="lvm.example.com"),
            b.storage_class("immediate", waits=False),
            b.capacity_driver("lvm.example.com"),
        ]
        for labels in (each["metadata"]["labels"] for each in self.nodes):
            if ZONE in labels and dice.chance(0.7):
                labels["topology.ebs.csi.aws.com/zone"] = labels[ZONE]
        for name in self.node_names:
            self.objects += dice.several(lambda name=name: self._spare_disk(name), 0, 0, 1, 2, 3)
            if dice.chance(0.6):
                most = dice.one({}, {"maximumVolumeSize": "10Gi"})
                where = dice.one({HOST: name}, {HOST: name}, {HOST: name, ZONE: "east"})
                self.objects.append(
                    b.capacity(name, "measured", where, dice.choice(_SIZES), **most)
                )
            if dice.chance(0.8):
                migrated = dice.one("", "kubernetes.io/aws-ebs")
                driver, limit = dice.one(b.DISKS, b.DISKS, _EBS), dice.one(None, 1, 2, 3)
                self.objects.append(b.csi_node(name, limit, driver=driver, migrated=migrated))
            if dice.chance(0.15):
                left = b.disk(self._name("left"), "released")
                self.objects += [left, b.attachment(left["metadata"]["name"], name)]

    def resident(self, pod):
        if self.dice.chance(0.5):
            namespace = pod["metadata"]["namespace"]
            claims = self.dice.several(lambda: self._bound_claim(namespace), 1, 1, 2)
            pod["spec"]["volumes"] = b.mounts(*dict.fromkeys(claims))

    def probe(self, pod):
        dice, namespace = self.dice, pod["metadata"]["namespace"]
        makers = [self._bound_claim] * 8 + [self._waiting_claim] * 8 + [self._faulty_claim]
        claims = dice.several(lambda: dice.choice(makers)(namespace), 0, 1, 1, 1, 2)
        volumes = b.mounts(*dict.fromkeys(claims))
        # The scheduler serves claims in order of size, and leaves ties to chance.
        for size in dice.some(("4Gi", "9Gi", "19Gi"), int(not claims), dice.one(1, 1, 2)):
            volumes.append(b.scratch(self._name("tmp"), dice.one(*_WAITING, None), size=size))
        pod["spec"]["volumes"] = volumes

    def _name(self, prefix):
        return f"{prefix}-{next(self._serial)}"

    def _spare_disk(self, node):
        dice = self.dice
        disk = b.disk(
            self._name("spare"),
            dice.one("local", "local", "local", "zonal"),
            # Between disks of one size the scheduler's choice is left to chance.
            size=f"{dice.one(5, 10, 20) * 1024 + next(self._serial)}Mi",
            mode=dice.choice(_MODES[:4]),
            on=b.within(HOST, node) if dice.chance(0.95) else b.within(ZONE, "west"),
            labels={"speed": dice.one("fast", "slow")},
            volumeMode="Block" if dice.chance(0.1) else "Filesystem",
        )
        if dice.chance(0.1):
            disk["spec"]["claimRef"] = {"namespace": "ml", "name": "someone-else"}
        return disk | {"status": {"phase": "Released" if dice.chance(0.1) else "Available"}}

    def _bound_claim(self, namespace):
        dice, known = self.dice, self._bound.setdefault(namespace, [])
        if known and dice.chance(0.4):
            return dice.choice(known)
        name = self._name("data")
        by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n0"]}]}
        place = dice.one(
            {},
            {},
            {"on": b.within(ZONE, *dice.some(ZONES))},
            {"on": b.within(HOST, *dice.some(self.node_names, 1, 4))},
            {"on": {"nodeSelectorTerms": [by_name]}},
            {"labels": {dice.one(ZONE, _OLD_ZONE): "__".join(dice.some(ZONES))}},
        )
        if dice.chance(0.3):
            source = {"csi": None, "awsElasticBlockStore": {"volumeID": f"vol-{len(self.objects)}"}}
            place |= source
        mode = dice.choice(_MODES[:4] if "csi" in place else _MODES)
        self.objects += b.bound(name, namespace=namespace, mode=mode, **place)
        known.append(name)
        return name

    def _waiting_claim(self, namespace):
        dice, name = self.dice, self._name("new")
        offer = dice.choice(_WAITING)
        spec = {"size": f"{dice.one(5, 10, 20) * 1024 - next(self._serial)}Mi"}
        spec["mode"] = dice.choice(_MODES)
        if dice.chance(0.15):
            spec["selector"] = {"matchLabels": {"speed": "fast"}}
        if dice.chance(0.1):
            spec["volumeMode"] = "Block"
        if dice.chance(0.1):
            node = dice.choice(self.node_names)
            spec["annotations"] = {"volume.kubernetes.io/selected-node": node}
        elif dice.chance(0.1):
            promise, where = {"namespace": namespace, "name": name}, b.within(ZONE, "east")
            self.objects.append(b.disk(self._name("kept"), offer, on=where, claimRef=promise))
        self.objects.append(b.claim(name, offer, namespace=namespace, **spec))
        return name

    def _faulty_claim(self, namespace):
        name = self._name("bad")
        claim, disk = b.bound(name, namespace=namespace)
        ending = {"deletionTimestamp": stamp(), "finalizers": ["example.com/hold"]}
        self.objects += self.dice.one(
            [],
            [claim],
            [claim | {"status": {"phase": "Lost"}}, disk],
            [claim | {"metadata": claim["metadata"] | ending}, disk],
            [b.claim(name, "immediate", namespace=namespace)],
            [b.claim(name, "no-such-class", namespace=namespace)],
            [b.claim(name, "local", namespace=namespace, volumeName="not-yet")],
        )
        return name
