"""Cuts commands, their output and credentials from a message that is otherwise carried whole."""

import re

from whyqueued.access.formats import GAP, command_fields

REDACTED = "[redacted]"

# Runtimes quote a command in many ways, and repeat it unquoted, so nothing after its start stays.
_COMMAND_STARTS = re.compile(
    r"probe (?:failed|errored|warning)|lifecycle hook|(?:PostStart|PreStop)Hook(?:Error)?\b"
    r"|\bexec(?=:? |:?\\*\")|\bexecutable file(?! not found)|\bExecSync\b|\bsetenv\b"
    r"|\b(?:commands?|cmd|args|argv|arguments|entrypoint|env|environment variables?|logs?)"
    r"(?=\\*\"? ?[:=\[(]| \\*['\"`]| (?:failed|terminated|exited))",
    re.IGNORECASE,
)
# The kubelet puts the mount command between two fixed labels, and the server's refusal after.
_MOUNT_COMMAND = re.compile(r"Mounting command:.*?(?=\sOutput:|\Z)", re.DOTALL)
_SECRET_KEY = (
    r"(?:pass(?:w(?:or)?d)?|pwd|token|secret|credential|signature"
    r"|(?:api|access|private|account).?key)"
)
# A courtesy to the owner, who can read the same with kubectl. No promise rests on these.
_CREDENTIALS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
        r"(://)[^\s/:]{1,200}(?::[^\s@]{1,2000})?(?=@(?!sha256))",
        r"(://[^\s?\"']{1,2000}\?)[^\s\"']+",
        r"(\b(?:bearer|basic|authorization: token) )(?!auth|token|realm)[\w+/=.~-]{8,}",
        rf"((?:{_SECRET_KEY}(?:_\w{{1,20}})?|\bsig|\bauth)\\?[\"']? ?=\s?|"
        rf"{_SECRET_KEY}\\?[\"']: ?|(?:passw(?:or)?d|[-_]token|[-_]secret|[-_]key|apikey): ?|"
        rf"--[\w-]{{0,30}}{_SECRET_KEY} )(?:\\?\"[^\"]*\"|'[^']*'|[^\s,;&\"']+)",
        r"()\b(?:AKIA|ASIA|AIza|gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[a-z]-|xapp-)[\w-]{16,}",
        r"()\beyJ[\w-]{8,}\.[\w-]{4,}\.[\w-]*",
    )
)


def without_commands(text: str) -> str:
    text = _MOUNT_COMMAND.sub("…", text)
    if start := _COMMAND_STARTS.search(text):
        how = command_fields(text[start.start() :])
        colon = ":" if text.startswith(":", start.end()) else ""
        text = f"{text[: start.end()]}{colon}{GAP}{how}".rstrip()
    return without_credentials(text)


def without_credentials(text: str) -> str:
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return text
