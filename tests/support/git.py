"""Real git, without the settings of whoever runs the tests."""

import os
import shutil
import subprocess

import pytest


def git(folder, *words, check=True):
    if not shutil.which("git"):
        pytest.skip("install git")
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=Artist", "-c", "user.email=artist@example.org", *words]
    return subprocess.run(command, cwd=folder, env=environment, check=check, capture_output=True, text=True)


def merge_branches(folder, ours, theirs, style="merge"):
    """Commit the folder, let each function change it on a branch, and merge. Returns the names of files in conflict."""

    def commit():
        git(folder, "add", "--all")
        git(folder, "commit", "--allow-empty", "-m", "Export")

    git(folder, "init", "--initial-branch=main")
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text("*.blend1\nforced\n")
    commit()
    for branch, change in (("theirs", theirs), ("ours", ours)):
        git(folder, "checkout", "-B", branch, "main")
        change()
        commit()
    status = git(folder, "-c", f"merge.conflictStyle={style}", "merge", "theirs", "--no-edit", check=False).returncode
    conflicts = git(folder, "diff", "--name-only", "--diff-filter=U").stdout.split()
    assert bool(status) == bool(conflicts)
    return sorted(name.rpartition("/")[2] for name in conflicts)
