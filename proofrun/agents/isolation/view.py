"""Which files isolated code sees. Each keeps the path that it has outside."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from glob import escape, glob
from pathlib import Path

from proofrun.errors import ProofRunError
from proofrun.kernel.bundle.models import MAX_BUNDLE_BYTES

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
# What programs need in order to start. The rest of /etc may hold the machine's own secrets.
_SETTINGS = (
    *("ld.so.*", "alternatives", "passwd", "group", "nsswitch.conf", "hosts", "localtime", "os-release", "mime.types"),
    *("protocols", "services", "java-*", "ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust"),
)
# Not the whole prefix: ~/.local and ~/.cargo keep credentials beside their programs.
_PARTS_OF_AN_INSTALLATION = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
# Elsewhere these names could be someone's own files, so each needs the mark of a Go or a Java installation.
_PARTS_BY_MARK = {"pkg/tool": ("pkg", "src", "go.env", "VERSION"), "lib/jvm.cfg": ("conf", "release")}
_MOST_LINKS = 40
_MOST_HIDDEN = 200
_OUR_SUFFIXES = (".toml", ".json", ".journal")
_SHORTEST_SECRET_SEED = 16  # A shorter one can be guessed, and would match files by chance.


@dataclass(frozen=True)
class View:
    readable: tuple[Path, ...] = ()
    """Besides the system's programs."""
    writable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    """Covered wherever they would show, if they exist when the process starts."""

    def mounts(self) -> list[str]:
        """bubblewrap's arguments."""
        arguments = list(self._fixed_mounts)
        for path in self.covered():
            arguments += (
                ["--tmpfs", path, "--remount-ro", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
            )
        return arguments

    def covered(self) -> list[str]:
        present = [os.path.realpath(path) for path in self.hidden if os.path.exists(path)]
        showings = (
            shown + path.removeprefix(real) for path in present for shown, real in self._trees if _is_in(path, real)
        )
        return _outermost(showings)

    @cached_property
    def read_only(self) -> list[str]:
        system = [path for path in _SYSTEM if os.path.exists(path)]
        settings = [path for name in _SETTINGS for path in glob(f"/etc/{name}")]
        return _outermost([*system, *filter(os.path.exists, [*settings, *map(os.path.abspath, self.readable)])])

    @cached_property
    def _trees(self) -> list[tuple[str, str]]:
        """Where each shows, and where it really is."""
        return [(path, os.path.realpath(path)) for path in (*self.read_only, *map(os.path.abspath, self.writable))]

    @cached_property
    def _fixed_mounts(self) -> list[str]:
        arguments = []
        for path in self.read_only:
            if os.path.realpath(path) == "/":
                raise ProofRunError(f"{path} is the whole file system, so nothing would be isolated; start elsewhere")
            is_alias = path in _SYSTEM and os.path.islink(path)
            arguments += ["--symlink", os.readlink(path), path] if is_alias else ["--ro-bind", path, path]
        for path in map(os.path.abspath, self.writable):
            arguments += ["--bind", path, path]
        return arguments


def installation_of(program: str) -> list[Path]:
    """What a program needs in order to run, by its links and its place. It is not run to find out."""
    needed, path = list[Path](), Path(os.path.abspath(program))
    for _ in range(_MOST_LINKS):
        for folder in (path.parent, path.parent.resolve()):
            needed += parts_around(folder) if folder.name == "bin" else [folder / path.name]
        if not path.is_symlink():
            break
        path = Path(os.path.normpath(path.parent.resolve() / os.readlink(path)))
    return needed + [part for file in needed if file.name == "pyvenv.cfg" for part in _base_of(file)]


def parts_around(folder: Path) -> list[Path]:
    """A folder of programs, with the libraries beside it."""
    if folder.name != "bin":
        return [folder]
    marked = (part for mark, parts in _PARTS_BY_MARK.items() if os.path.exists(folder.parent / mark) for part in parts)
    return [folder.parent / part for part in (*_PARTS_OF_AN_INSTALLATION, *marked)]


def programs_in(folders: Iterable[str]) -> list[Path]:
    """With the installations that their links lead to, as /usr/bin/go leads to the tool cache on GitHub's runners."""
    needed = list[Path]()
    for folder in map(Path, filter(os.path.isabs, folders)):
        needed += parts_around(folder)
        for link in filter(os.path.islink, glob(f"{escape(str(folder))}/*")):
            is_program = os.path.isfile(link) and os.access(link, os.X_OK)
            if is_program and not _is_in(os.path.realpath(link), "/usr"):
                needed += installation_of(link)
    return list(dict.fromkeys(needed))


def _base_of(configuration: Path) -> list[Path]:
    """A virtual environment that holds a copy of its interpreter names the original's folder."""
    lines = configuration.read_text(errors="replace").splitlines() if configuration.is_file() else []
    homes = [Path(line.partition("=")[2].strip()) for line in lines if line.partition("=")[0].strip() == "home"]
    return [part for home in homes if home.name == "bin" for part in parts_around(home)]


def to_hide_in(root: Path, *, suite_files: bool, seed: str | None = None, packs: bool = False) -> list[Path]:
    """Every `.git`, each socket and named pipe, which work on a read-only file system too, and each file that gives
    the suite, the attack pack or the seed away, as another shard's result does."""
    signs = ["proofrun-suite/"] if suite_files else []
    signs += ["proofrun-attack-pack/"] if packs else []
    signs += [seed] if seed and len(seed) >= _SHORTEST_SECRET_SEED else []
    found = []
    for path in _suspects(str(root), signs):
        found.append(Path(path))
        if len(found) > _MOST_HIDDEN:
            raise ProofRunError(
                f"{root}: it holds over {_MOST_HIDDEN} repositories, sockets, pipes, suites and results, which is too "
                "many to hide; run the agent from a smaller directory"
            )
    return found


def _suspects(root: str, signs: list[str]) -> Iterator[str]:
    folders = [root]
    while folders:
        try:
            with os.scandir(folder := folders.pop()) as listing:
                entries = list(listing)
        except OSError:
            yield folder  # What cannot be listed may still be opened by name.
            continue
        for entry in (entry for entry in entries if not entry.is_symlink()):
            if entry.name == ".git" or not (entry.is_dir() or entry.is_file()):
                yield entry.path
            elif entry.is_dir():
                folders.append(entry.path)
            elif signs and entry.name.endswith(_OUR_SUFFIXES) and _mentions(entry.path, signs):
                yield entry.path


def _mentions(path: str, signs: list[str]) -> bool:
    try:
        with open(path, "rb") as file:
            size = min(os.fstat(file.fileno()).st_size, MAX_BUNDLE_BYTES)
            data = file.read(size).replace(b"\0", b"")  # So that UTF-16 matches too.
    except OSError:
        return False
    return any(sign.encode() in data for sign in signs)


def _is_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        if not (kept and _is_in(path, kept[-1])):
            kept.append(path)
    return kept
