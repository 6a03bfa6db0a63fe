"""The dice, and the hooks through which a feature changes manifests in place."""

import random

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
RACK = "example.com/rack"
MODEL = "nvidia.com/gpu.product"
ZONES = ("east", "west", "north")
MODELS = ("H100", "A100", "L4")
APPS = ("train", "serve", "cache", "eval", "etl")
NAMESPACES = {"ml": {"org": "research"}, "vision": {"org": "research"}, "web": {"org": "product"}}


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def one(self, *options):
        return self.choice(options)

    def some(self, options, fewest=1, most=2):
        return self.sample(list(options), min(self.randint(fewest, most), len(options)))

    def several(self, make, *counts):
        return [make() for _ in range(self.choice(counts))]


class Feature:
    def __init__(self, dice, nodes):
        self.dice, self.nodes = dice, nodes
        self.objects = []
        """Whatever else the cluster needs. A hook may add to it."""

    @property
    def node_names(self):
        return [each["metadata"]["name"] for each in self.nodes]

    def furnish(self):
        """Changes the nodes and adds objects."""

    def resident(self, pod):
        """Changes a pod that has a node."""

    def probe(self, pod):
        """Changes a pod that waits."""
