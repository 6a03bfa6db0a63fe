"""A whole manifest with one fix applied. This runs in the user's terminal, never in the server."""

from contextlib import suppress
from copy import deepcopy

from jsonpatch import JsonPatchException, JsonPointerException, apply_patch

from whyqueued.diagnosis import queues
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.errors import UserError
from whyqueued.kube.exports import Manifest, cleaned, is_export
from whyqueued.model.report import Patch


def corrected(manifest: Manifest, patch: Patch, case: Case) -> Manifest:
    """A file that its owner wrote gets the patch and no other change."""
    try:
        patched: Manifest = apply_patch(manifest, deepcopy(list(patch)))
    except (JsonPatchException, JsonPointerException, TypeError):
        raise UserError(
            "The change does not fit this manifest, which may have been edited just now. "
            "`explain` or `check` says what to change by hand."
        ) from None
    if not is_export(manifest):
        return patched
    for reversal in queues.reversals(case):
        # Each starts with a test, which fails where the fix has changed the same field.
        with suppress(JsonPatchException, JsonPointerException):
            patched = apply_patch(patched, list(reversal))
    return cleaned(patched, queues.written_keys())
