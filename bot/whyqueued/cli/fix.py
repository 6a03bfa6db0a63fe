"""`whyqueued fix`: the corrected manifest, ready to submit. The cluster is only read."""

import argparse
import io
import sys
from typing import NamedTuple

from whyqueued.access.audience import EVERYTHING
from whyqueued.bundle.read import is_bundle
from whyqueued.cli.drafts import drafts_in, only_snapshot
from whyqueued.cli.options import add_source_options
from whyqueued.cli.session import Session, clusters_of
from whyqueued.diagnosis.simulation.changes import family_of
from whyqueued.diagnosis.workloads import kubectl
from whyqueued.diagnosis.workloads.case import Case
from whyqueued.errors import UserError
from whyqueued.kube import whole_objects
from whyqueued.kube.client import connect
from whyqueued.kube.documents import MAX_JSON_BYTES
from whyqueued.kube.exports import Manifest
from whyqueued.kube.wire import group_of
from whyqueued.model.answer import Answer, WordedFix
from whyqueued.model.pods import Pod
from whyqueued.model.records import Ref
from whyqueued.model.snapshot import Snapshot
from whyqueued.render.phrases import Worded, shell
from whyqueued.render.templates import wording
from whyqueued.services.corrections import corrected

_TEMPLATE = "fix/notes.j2"


class _Choice(NamedTuple):
    answer: Answer
    number: int
    fix: WordedFix


def add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("name", nargs="*", metavar="NAME", help="a name, KIND/NAME, pod or run ID")
    parser.add_argument("-f", "--filename", metavar="FILE", help="a manifest; - is standard input")
    parser.add_argument(
        "--number",
        type=int,
        metavar="N",
        help="which way out to apply; by default the first that changes the manifest",
    )
    parser.add_argument("--user", help="with -f: whose work it is, for a pool's rules")
    add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    if bool(args.name) == bool(args.filename):
        raise UserError("Name one workload, or give its manifest with -f FILE.")
    if args.filename == args.source == "-":
        raise UserError("Only one of -f and --from can read standard input.")
    if "-" in (args.filename, args.source):
        # It is read twice: for the diagnosis, and whole.
        sys.stdin = io.TextIOWrapper(io.BytesIO(sys.stdin.buffer.read(MAX_JSON_BYTES + 1)))
    session = Session(args)
    manifests, choices, snapshot = (_of_file if args.filename else _of_workload)(args, session)
    sys.stdout.write(whole_objects.as_yaml(manifests))
    sys.stdout.flush()
    lines = [line for each in choices for line in _about(each, session)]
    lines += _resubmitting(args, session, snapshot, manifests, choices)
    sys.stderr.writelines(f"{line}\n" for line in lines)
    return 0


def _of_workload(
    args: argparse.Namespace, session: Session
) -> tuple[list[Manifest], list[_Choice], Snapshot]:
    case = session.explainer.locate(session.query(args.name), EVERYTHING)
    choice = _choose(session.explainer.answer(case, EVERYTHING), args.number, session)
    manifest = _whole(args, session, case)
    return [corrected(manifest, choice.fix.patch or (), case)], [choice], case.snapshot


def _of_file(
    args: argparse.Namespace, session: Session
) -> tuple[list[Manifest], list[_Choice], Snapshot]:
    """Everything else in the file is passed through."""
    cases = drafts_in(args.filename, session, args.namespace, args.user, replacing=True)
    answered = [(case, session.explainer.answer(case, EVERYTHING)) for case in cases]
    fixable = [pair for pair in answered if any(each.patch for each in pair[1].fixes)]
    _rewind(args.filename)
    manifests, choices = whole_objects.in_file(args.filename), []
    for case, answer in fixable or sorted(answered, key=lambda pair: not pair[1].waiting)[:1]:
        choices.append(choice := _choose(answer, args.number, session))
        index = next(n for n, each in enumerate(manifests) if _is(each, case.workload.ref))
        manifests[index] = corrected(manifests[index], choice.fix.patch or (), case)
    return manifests, choices, only_snapshot(session)


def _choose(answer: Answer, number: int | None, session: Session) -> _Choice:
    patched = [n for n, each in enumerate(answer.fixes, 1) if each.patch]
    chosen = next(iter(patched), None) if number is None else number
    if chosen is not None and chosen in patched:
        return _Choice(answer, chosen, answer.fixes[chosen - 1])
    said = wording(session.config.templates).block(
        _TEMPLATE,
        "refusal",
        a=answer,
        number=number,
        patched=patched,
        fixes={n: Worded(each.summary) for n, each in enumerate(answer.fixes, 1)},
        reason=Worded(answer.findings[0].headline),
    )
    raise UserError(" ".join(said))


def _whole(args: argparse.Namespace, session: Session, case: Case) -> Manifest:
    top = case.workload.top
    if not args.source:
        clusters = clusters_of(args, session.config)
        here = (c for c in clusters if (c.name or c.context) == case.snapshot.cluster)
        found = whole_objects.in_cluster(connect(next(here, clusters[0])), top.ref, top.uid)
    elif is_bundle(args.source):
        raise UserError("A bundle holds no whole manifest. Give your own file with -f FILE.")
    else:
        _rewind(args.source)
        found = whole_objects.in_dump(args.source, top.ref, top.uid)
    if found is None:
        raise UserError(f"The manifest of {top.name} was not found. Give your file with -f FILE.")
    return found


def _rewind(path: str) -> None:
    if path == "-":
        sys.stdin.buffer.seek(0)


def _is(manifest: Manifest, ref: Ref) -> bool:
    meta = manifest.get("metadata") or {}
    name = meta.get("name") or str(meta.get("generateName", "")).rstrip("-")
    namespace = meta.get("namespace") or ref.namespace
    return Ref(manifest["kind"], namespace, str(name), group_of(manifest["apiVersion"])) == ref


def _about(choice: _Choice, session: Session) -> list[str]:
    answer, number, fix = choice
    others = {n: Worded(f.summary) for n, f in enumerate(answer.fixes, 1) if f.patch and f != fix}
    return wording(session.config.templates).block(
        _TEMPLATE,
        "applied",
        a=answer,
        number=number,
        fix=fix,
        summary=Worded(fix.summary),
        cost=Worded(fix.cost or ""),
        others=others,
    )


def _resubmitting(
    args: argparse.Namespace,
    session: Session,
    snapshot: Snapshot,
    manifests: list[Manifest],
    choices: list[_Choice],
) -> list[str]:
    """Most of a pod template cannot be changed, so the old workload has to go."""
    refs = [each.answer.workload.ref for each in choices]
    existing = [ref for ref in refs if snapshot.resolve(ref)]
    family = (each for ref in existing for each in family_of(snapshot, ref))
    placed = sum(isinstance(p, Pod) and bool(p.node) and not p.finished for p in family)
    file = f"{refs[0].name}-fixed.yaml"
    # `apply` passes over a ConfigMap in the same file that exists, and refuses a `generateName`.
    named = all((each.get("metadata") or {}).get("name") for each in manifests)
    unplaced = not all((each.get("metadata") or {}).get("namespace") for each in manifests)
    where = ("-n", args.namespace) if unplaced and args.namespace else ()
    commands = [
        *kubectl.delete(existing, "--cascade=foreground"),
        ("kubectl", "apply" if named else "create", "-f", file, *where),
    ]
    clusters = clusters_of(args, session.config)
    cluster = next((c for c in clusters if (c.name or c.context) == snapshot.cluster), clusters[0])
    flags = {"--kubeconfig": cluster.kubeconfig, "--context": cluster.context}
    login = [word for flag, value in flags.items() if value for word in (flag, value)]
    heading = wording(session.config.templates).block(
        _TEMPLATE, "resubmit", file=file, deletes=bool(existing), placed=placed
    )
    return [*heading, *(f"  {shell((*each, *login))}" for each in commands)]
