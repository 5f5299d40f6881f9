"""What a batch script needs to know of a cluster, from a shipped YAML file or the user's."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from motes.deck.document import Tree
from motes.deck.errors import InputError, Problem, either, quote, require_key, suggest
from motes.deck.kinds import describe_tree
from motes.deck.yaml_text import read_yaml

_SHIPPED = Path(__file__).with_name("sites")
PLACEHOLDER = re.compile(r"\{(\w*)\}")
_PLACEHOLDERS = ("nodes", "ranks_per_node", "cpus_per_node")
_LARGEST_FILE = 1 << 16


@dataclass(frozen=True)
class Site:
    """The fields are the file's keys. `setup`, `launch` and `gpu` are shell code, and the rest is not."""

    scheduler: str
    launch: str
    title: str = "a cluster"
    notes: str = ""
    install: str = ""
    device: str = "cpu"
    ranks_per_node: int = 1
    cores_per_node: int | None = None
    cpus_per_core: int = 1
    needs_account: bool = False
    partition: str | None = None
    directives: tuple[str, ...] = ()
    setup: str = ""
    gpu: str | None = None


def shipped_sites() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.yaml"))


def load_site(name: str) -> Site:
    """A shipped site by its name, or the user's by the path of its file."""
    if name in shipped_sites():
        return _read(_SHIPPED / f"{name}.yaml")
    if Path(name).suffix in (".yaml", ".yml") or "/" in name:
        return _read(Path(name))
    raise InputError(
        f"--site: there is no site {quote(name)}. Choose from {', '.join(shipped_sites())}, "
        "or give the path of a site's .yaml file."
    )


def plain_word(text: str) -> str:
    """A directive is not read by a shell, and the schedulers' rules for quotes differ."""
    if not re.fullmatch(r"\w[\w.,:@+/-]*", text, re.ASCII):
        raise Problem(
            f"{text[:70]!r} cannot stand in a directive. Start with a letter or a digit, "
            "and use only those and _ . , : @ + / -"
        )
    return text


def _read(path: Path) -> Site:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the site: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: a site is YAML, saved as UTF-8") from None
    if len(text) > _LARGEST_FILE:
        raise InputError(f"{path}: too large for a site (the limit is {_LARGEST_FILE >> 10} KiB)")
    document = read_yaml(text, lambda line: f"{path}, line {line}")
    try:
        return _site(document.tree())
    except Problem as problem:
        raise document.error(problem.path, str(problem)) from None


def _site(tree: Tree) -> Site:
    if not isinstance(tree, dict):
        raise Problem("a site is a mapping of keys such as 'like' and 'ranks_per_node'")
    defaults = {field.name: field.default for field in fields(Site)}
    given: dict[str, Any] = {}
    for name, value in tree.items():
        require_key(name, _READERS)
        try:
            removed = value is None and name not in ("like", "scheduler", "launch")
            given[name] = defaults[name] if removed else _READERS[name](value)
        except Problem as problem:
            raise problem.under(name) from None
    if "like" in given:
        base = load_site(given.pop("like"))
        if given.get("scheduler", base.scheduler) != base.scheduler:
            raise Problem(f"the site under 'like' has {base.scheduler}", "scheduler")
        # What was said of the other site, and how it was tried, is not true of this one.
        return replace(replace(base, title=Site.title, notes=""), **given)
    for name in ("scheduler", "launch"):
        if name not in given:
            raise Problem("this key is required, unless 'like' names a site to start from", name)
    return Site(**given)


def _text(tree: Tree) -> str:
    if not isinstance(tree, str):
        raise Problem(f"expected text, found {describe_tree(tree)}")
    if not tree.replace("\n", "").replace("\t", "").isprintable():
        raise Problem("holds a control character")
    return tree.strip()


def _line(tree: Tree) -> str:
    if "\n" in (text := _text(tree)) or not text:
        raise Problem("must be one line of text")
    return text


def _choice(words: list[str], tree: Tree) -> str:
    if (word := _text(tree)) not in words:
        raise Problem(f"unknown choice {quote(word)}; expected {either(words)}")
    return word


def _count(tree: Tree) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,4}", text := _text(tree)):
        raise Problem(f"must be a whole number from 1 to 99999, found {quote(text)}")
    return int(text)


def _directives(tree: Tree) -> tuple[str, ...]:
    if not isinstance(tree, list):
        raise Problem(f"expected a list of the scheduler's options, found {describe_tree(tree)}")
    for index, item in enumerate(tree):
        if not (isinstance(item, str) and item.startswith("-") and item.isprintable()):
            raise Problem("expected one line that starts with '-', such as --constraint=gpu", index)
        for name in PLACEHOLDER.findall(item):
            if name not in _PLACEHOLDERS:
                raise Problem(f"unknown placeholder {{{name}}}; {suggest(name, _PLACEHOLDERS)}", index)
    return tuple(map(str, tree))


_READERS: dict[str, Callable[[Tree], Any]] = {
    "like": lambda tree: _choice(shipped_sites(), tree),
    "scheduler": partial(_choice, ["slurm", "pbs"]),
    "launch": _line,
    "title": _line,
    "notes": _text,
    "install": _text,
    "device": partial(_choice, ["cpu", "cuda"]),
    "ranks_per_node": _count,
    "cores_per_node": _count,
    "cpus_per_core": _count,
    "needs_account": lambda tree: _choice(["true", "false"], tree) == "true",
    "partition": lambda tree: plain_word(_text(tree)),
    "directives": _directives,
    "setup": _text,
    "gpu": _line,
}
