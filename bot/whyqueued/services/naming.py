"""Finds the workload that someone names, alone or in a sentence, among those they may see."""

import re
from collections.abc import Iterable, Sequence

from whyqueued.access.audience import Audience
from whyqueued.diagnosis.report import lookup
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.errors import UserError
from whyqueued.services.commands import NameRequest
from whyqueued.services.explain import Ambiguous, Explainer, Match, NotFound
from whyqueued.services.notices import say

# In a sentence these are never names, even where a workload is called `job` or `pending`.
_FILLER = frozenset(
    "a an and any anyone are arent at be been can cant check could describe did do does doesnt "  # noqa: SIM905
    "explain for get going gpu gpus happened has hasnt have hello help hey hi how i idea in is "
    "isnt it its job jobs know kubectl long me mine my namespace not of on pending please pod "
    "pods queue queued run running runs so start started starting status still stuck thanks that "
    "the this to up waiting what whats when where why will with wont work would yet you".split()
)
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9./-]{0,300}[a-z0-9])?")
# A name of several parts is unlikely to be an ordinary word.
_SEVERAL_PARTS = re.compile(r"(?=.*[a-z])(?=.*[-./])[^/]+(?:/[^/]+){0,2}|[0-9a-f]{32}")
_MOST_TRIED = 6
_SHORTEST_PART = 4


class NothingNamed(UserError):
    """No word looks like the name of a workload."""

    def __init__(self) -> None:
        super().__init__(say("nothing_named"))


def locate(explainer: Explainer, asked: NameRequest, audience: Audience) -> Case:
    """Raises `NothingNamed`, `NotFound` or `Ambiguous`."""
    search = _Search(explainer, asked, audience)
    if len(asked.words) not in (1, 2):
        return search.in_sentence()
    try:
        return search.named(*asked.words)
    except NotFound as missing:
        if len(asked.words) == 1 and asked.words[0] not in _FILLER:
            raise
        try:
            return search.in_sentence()
        except NothingNamed:
            if _FILLER.issuperset(asked.words):
                raise
            raise missing from None


class _Search:
    def __init__(self, explainer: Explainer, asked: NameRequest, audience: Audience) -> None:
        self._explainer, self._asked, self._audience = explainer, asked, audience

    def named(self, *words: str) -> Case:
        try:
            return self._explainer.locate(self._asked.query(*words), self._audience)
        except NotFound:
            # An em dash stands for two hyphens, unless it was typed for one.
            if not any("--" in word for word in words):
                raise
            return self.named(*(re.sub("-+", "-", word) for word in words))

    def in_sentence(self) -> Case:
        whole = _NAME.findall(" ".join(self._asked.words))
        parts = (part for each in whole for part in each.split("/"))
        words = [each for each in dict.fromkeys([*whole, *parts]) if each and each not in _FILLER]
        namespaces, names = self._known(words)
        likely = [each for each in words if _SEVERAL_PARTS.fullmatch(each)]
        likely = [each for each in likely if each in names or each not in namespaces]
        likely.sort(key=lambda each: each.rpartition("/")[2] not in names)
        matches, missing = self._matches(likely)
        if not matches and not any(each.suggestions for each in missing):
            matches, _ = self._matches([each for each in words if each in names])
        matches = [each for each in matches if each.ref.namespace in words] or matches
        if len(matches) == 1:
            return self._explainer.locate(matches[0].query, self._audience)
        if matches:
            raise Ambiguous(say("several_named", matches=matches), matches)
        rest = [each for each in words if each not in (*likely, *namespaces)]
        near = [*(each for each in missing if each.suggestions), *self._parts_of_names(rest)]
        raise next(iter([*near, *missing]), NothingNamed())

    def _known(self, words: Sequence[str]) -> tuple[set[str], set[str]]:
        """The namespaces that may be seen, and the words that name something in them."""
        namespaces: set[str] = set()
        names: set[str] = set()
        for snapshot in self._explainer.snapshots(self._audience, self._asked.cluster)[0]:
            everywhere = lookup.namespaces_with_work(snapshot)
            seen = [each for each in everywhere if self._audience.sees(snapshot.cluster, each)]
            namespaces.update(seen)
            names |= lookup.names_among(snapshot, set(words), seen)
        return namespaces, names

    def _matches(self, words: Sequence[str]) -> tuple[list[Match], list[NotFound]]:
        matches, missing = list[Match](), []
        for word in words[:_MOST_TRIED]:
            try:
                case = self.named(word)
                matches.append(Match(case.snapshot.cluster, case.workload.ref))
            except Ambiguous as several:
                matches += several.matches
            except NotFound as error:
                missing.append(error)
        return list(dict.fromkeys(matches)), missing

    def _parts_of_names(self, words: Sequence[str]) -> Iterable[NotFound]:
        """In "my llama job", `llama` may mean `llama-ft`."""
        for word in [w for w in words if len(w) >= _SHORTEST_PART and w.isalnum()][:_MOST_TRIED]:
            for error in self._matches([word])[1]:
                if any(word in each.ref.name.split("-") for each in error.suggestions):
                    yield error
