"""Names a workload in a button. It grants nothing: each click is authorised again."""

import msgspec

from whyqueued.diagnosis.report.lookup import Query
from whyqueued.errors import UserError
from whyqueued.model.answer import Answer
from whyqueued.model.records import Ref
from whyqueued.services.explain import Match
from whyqueued.services.notices import say


class Target(msgspec.Struct, frozen=True, array_like=True, tag="v1"):
    cluster: str
    namespace: str
    kind: str
    name: str
    group: str = ""

    @classmethod
    def of(cls, answer: Answer) -> "Target":
        return cls.at(answer.workload.cluster, answer.workload.ref)

    @classmethod
    def at(cls, cluster: str, ref: Ref) -> "Target":
        return cls(cluster, ref.namespace, ref.kind, ref.name, ref.group)

    @classmethod
    def decode(cls, value: str) -> "Target":
        try:
            return msgspec.json.decode(value, type=cls)
        except msgspec.DecodeError:
            raise UserError(say("outdated")) from None

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @property
    def match(self) -> Match:
        return Match(self.cluster, Ref(self.kind, self.namespace, self.name, self.group))

    @property
    def query(self) -> Query:
        return self.match.query

    def __str__(self) -> str:
        return f"{self.cluster}/{self.namespace}/{self.kind}/{self.name}"
