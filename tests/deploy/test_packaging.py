"""Installs the project, with only its declared dependencies, far from the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.builders import node, pending

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()
PREFIX = "/opt/whyqueued"
LEFTOVERS = shutil.ignore_patterns("__pycache__", "*.egg-info")


def run(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "GIT_DIR"))}
    # pip reads this as compile=false. Compiling would take longer than all the rest.
    environment["PIP_NO_COMPILE"] = "false"
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_as_docker_would(source):
    for line in re.findall(r"^COPY (?!--from)(.*)", DOCKERFILE, re.MULTILINE):
        *names, target = line.split()
        for name in names:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, source / target, ignore=LEFTOVERS)
            else:
                shutil.copy(ROOT / name, source / target)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """What the Dockerfile's RUN lines leave behind, the source being gone."""
    source, prefix = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("prefix")
    copy_as_docker_would(source)
    for line in re.findall(r"^RUN (.*)", DOCKERFILE, re.MULTILINE):
        program, *arguments = (word.replace(PREFIX, str(prefix)) for word in shlex.split(line))
        run(sys.executable if program == "python" else program, *arguments, cwd=source)
    shutil.rmtree(source)
    return prefix


@pytest.fixture
def source(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    copy_as_docker_would(source)
    return source


def files_under(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}


def assert_whole(prefix):
    (package,) = prefix.glob("lib/*/site-packages/whyqueued")
    assert files_under(package / "templates") == files_under(ROOT / "templates")
    assert files_under(package) >= files_under(ROOT / "bot" / "whyqueued")


def reinstall(prefix, requirement, cwd):
    run(prefix / "bin/pip", "uninstall", "--yes", "whyqueued", cwd=cwd)
    run(prefix / "bin/pip", "install", "--no-deps", requirement, cwd=cwd)


def assert_explains(prefix, cwd):
    dump = cwd / "dump.json"
    items = [node("a", gpus=4), pending("train", gpus=8)]
    dump.write_text(json.dumps({"kind": "List", "items": items}))
    answer = run(prefix / "bin/kubectl-whyqueued", "explain", "train", "--from", dump, cwd=cwd)
    assert "train" in answer
    assert "Still unable to resolve" in answer


def test_the_dockerfile_steps_install_a_working_bot(prefix, tmp_path):
    assert_whole(prefix)
    assert "Still unable to resolve" in run(prefix / "bin/whyqueued", "demo", cwd=tmp_path)
    assert list(tmp_path.glob("*.zip"))


def test_from_a_wheel(prefix, source, tmp_path):
    run(prefix / "bin/pip", "wheel", "--no-deps", source, cwd=tmp_path)
    shutil.rmtree(source)

    reinstall(prefix, *tmp_path.glob("*.whl"), cwd=tmp_path)

    assert_whole(prefix)
    assert_explains(prefix, tmp_path)


def test_from_a_git_url(prefix, source, tmp_path):
    shutil.copy(ROOT / ".gitignore", source)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ("init", "add .", "commit --no-gpg-sign --no-verify -m Test"):
        run(*git, *command.split(), cwd=source)

    reinstall(prefix, f"git+{source.as_uri()}", cwd=tmp_path)

    assert_whole(prefix)
    assert_explains(prefix, tmp_path)
