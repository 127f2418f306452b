import subprocess
from pathlib import Path


def git(directory, *arguments):
    settings = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
        "-c",
        "tag.gpgsign=false",
    ]
    return subprocess.run(
        ["git", "-C", directory, *settings, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(directory, files=None):
    """Writes `files`, commits everything, and gives the commit."""
    for name, text in (files or {}).items():
        (Path(directory) / name).parent.mkdir(parents=True, exist_ok=True)
        (Path(directory) / name).write_text(text, encoding="utf-8")
    if not (Path(directory) / ".git").exists():
        git(directory, "init", "--quiet", "--initial-branch=main")
    git(directory, "add", "--all")
    git(directory, "commit", "--quiet", "--allow-empty", "--message", "Change")
    return git(directory, "rev-parse", "HEAD")
