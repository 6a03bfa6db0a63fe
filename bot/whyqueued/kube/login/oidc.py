"""The `oidc` auth provider: an ID token that is refreshed, and saved to the kubeconfig."""

import base64
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote_plus

import msgspec
import yaml

from whyqueued.kube.login.kubeconfig import Context, LoginError, read_yaml

# client-go's margin for the difference between clocks.
_EXPIRY_MARGIN = 10
_TIMEOUT = 10
_LOCK_WAIT = 15


class IdToken(NamedTuple):
    value: str
    expires: float


class _Claims(msgspec.Struct):
    exp: float = float("inf")


class _Discovery(msgspec.Struct):
    token_endpoint: str


class _Tokens(msgspec.Struct):
    id_token: str
    refresh_token: str | None = None


def id_token(settings: dict[str, Any], context: Context) -> IdToken:
    """Many providers take a refresh token once, so it is used only if the next can be saved."""
    if token := _unexpired(settings):
        return token
    if not settings.get("refresh-token"):
        raise LoginError("its OIDC token has expired, and it has no refresh token. Log in again.")
    path = context.user_file
    if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        raise LoginError(
            f"its OIDC token has expired, and a new one could not be saved to {path}. "
            "Make the file and its folder writable, or log in again."
        )
    with _locked(path):
        # Another process may have refreshed it while this one waited for the lock.
        document = read_yaml(path)
        entry = next(each for each in document["users"] if str(each["name"]) == context.user_name)
        saved = entry["user"]["auth-provider"]["config"]
        if token := _unexpired(saved):
            return token
        tokens = _refresh(saved, path.parent)
        saved["id-token"] = tokens.id_token
        saved["refresh-token"] = tokens.refresh_token or saved["refresh-token"]
        path.write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
    return _unexpired(saved) or IdToken(tokens.id_token, time.time())


def _unexpired(settings: dict[str, Any]) -> IdToken | None:
    value = str(settings.get("id-token") or "")
    try:
        _, payload, _ = value.split(".")
        claims = msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="), type=_Claims)
    except (ValueError, msgspec.DecodeError):
        return None
    expires = claims.exp - _EXPIRY_MARGIN
    return IdToken(value, expires) if time.time() < expires else None


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock file that kubectl takes before it writes a kubeconfig."""
    lock, deadline = path.with_name(f"{path.name}.lock"), time.monotonic() + _LOCK_WAIT
    while True:
        try:
            lock.touch(exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise LoginError(
                    f"it is locked. If no kubectl is running, delete {lock}."
                ) from None
            time.sleep(0.1)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _refresh(settings: dict[str, Any], folder: Path) -> _Tokens:
    import requests

    issuer = str(settings.get("idp-issuer-url", "")).rstrip("/")
    client, secret = str(settings.get("client-id", "")), str(settings.get("client-secret") or "")
    grant = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"]}
    try:
        with requests.Session() as session, _authority(settings, folder) as verify:
            # Otherwise a ~/.netrc entry would be sent as the client's credentials.
            session.auth = lambda request: request
            options: dict[str, Any] = {"timeout": _TIMEOUT, "verify": verify}
            found = session.get(f"{issuer}/.well-known/openid-configuration", **options)
            endpoint = msgspec.json.decode(found.content, type=_Discovery).token_endpoint
            # Providers want the client in a header or in the form. Go's oauth2 tries both.
            basic = (quote_plus(client), quote_plus(secret))
            reply = session.post(endpoint, grant, auth=basic, **options)
            if not reply.ok:
                form = grant | {"client_id": client, "client_secret": secret or None}
                reply = session.post(endpoint, form, **options)
        if not reply.ok:
            raise LoginError(f"{issuer} refused to renew its OIDC token. Log in again.")
        return msgspec.json.decode(reply.content, type=_Tokens)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        reason = f"{issuer} did not renew its OIDC token ({type(error).__name__})."
        raise LoginError(f"{reason} Check that it can be reached, or log in again.") from None


@contextmanager
def _authority(settings: dict[str, Any], folder: Path) -> Iterator[str | bool]:
    """What requests takes as `verify`."""
    if data := settings.get("idp-certificate-authority-data"):
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "ca.crt")
            file.write_bytes(base64.b64decode(data))
            yield str(file)
    else:
        name = settings.get("idp-certificate-authority")
        yield str(folder / name) if name else True
