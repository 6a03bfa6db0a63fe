"""Pseudonyms under a key that is thrown away: no guess can be tested, no two bundles linked."""

import secrets
from collections.abc import Callable
from hashlib import blake2b

from whyqueued.access.text import UID
from whyqueued.diagnosis.workloads.like_jobs import name_stem

_LETTERS = str.maketrans("0123456789", "ghijklmnop")


class Pseudonyms:
    """Equal words get equal pseudonyms, which keeps owners, selectors and claims joined."""

    def __init__(self, sees: Callable[[str], bool]) -> None:
        self.sees = sees
        self._keyed = blake2b(key=secrets.token_bytes(32), digest_size=6)
        self._words: dict[str, str] = {}
        self._namespaces = {"": ""}

    def word(self, text: str, prefix: str = "other") -> str:
        if text not in self._words:
            self._words[text] = self._made(text, prefix)
        return self._words[text]

    def pod_name(self, text: str) -> str:
        """The same as `word`, but not remembered: there may be 150,000."""
        return self._words.get(text) or self._made(text, "other")

    def namespace(self, name: str) -> str:
        if name not in self._namespaces:
            self._namespaces[name] = name if self.sees(name) else self.apart(name, "tenant")
        return self._namespaces[name]

    def apart(self, text: str, prefix: str) -> str:
        """One that does not join `text` to the same word under another prefix."""
        return f"{prefix}-{self._digest(f'{prefix}/{text}').translate(_LETTERS)}"

    def _made(self, text: str, prefix: str) -> str:
        if len(text) == 36 and UID.fullmatch(text):
            # Queues break ties by UID, so a UID keeps enough of its random digits to sort alike.
            return f"{text[:4]}0000-0000-0000-0000-{self._digest(text)}"
        # Like jobs are told by the stem of their names, so only the digits differ between them.
        stem = self._digest(name_stem(text))[:8].translate(_LETTERS)
        return f"{prefix}-{stem}-{int(self._digest(text), 16)}"

    def _digest(self, text: str) -> str:
        keyed = self._keyed.copy()
        keyed.update(text.encode())
        return keyed.hexdigest()
