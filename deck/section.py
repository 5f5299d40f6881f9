"""What every section of every model's schema shares: known keys, alternatives and defaults."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic.functional_validators import ModelWrapValidatorHandler

from motes.deck.document import Tree
from motes.deck.errors import Problem, require_key
from motes.deck.kinds import Kind, describe_tree
from motes.deck.scope import Scope


def key(description: str, default: Tree = None, *, required: bool = False, name: str | None = None) -> Any:
    """Declare a key. Its default is deck text; `name` is its name in decks, if not the attribute's."""
    return Field(... if required else default, description=description, alias=name)


class OneOf:
    """Sets of keys that exclude each other. The keys within a set come together."""

    def __init__(self, *options: str | tuple[str, ...], required: bool = False) -> None:
        self.options = [(option,) if isinstance(option, str) else option for option in options]
        self.required = required

    def rivals(self, name: str) -> list[str]:
        if not any(name in option for option in self.options):
            return []
        return [rival for option in self.options if name not in option for rival in option]

    def check(self, written: dict[str, Tree]) -> None:
        mentioned = [name for name in written if self.rivals(name)]
        given = [name for name in mentioned if written[name] is not None]
        if not given and self.required:
            raise Problem(f"give {self}", *mentioned[:1])
        for name in reversed(given):
            if any(rival in given for rival in self.rivals(name)):
                rule = f"either {self}, not both" if len(self.options) == 2 else f"only one of {self}"
                raise Problem(f"give {rule}", name)
            partners = next(option for option in self.options if name in option)
            if missing := [partner for partner in partners if partner not in given]:
                raise Problem(f"needs '{missing[0]}' too; give {self}", name)

    def __str__(self) -> str:
        separator = ", or " if any(len(option) > 1 for option in self.options) else " or "
        options = [" and ".join(f"'{name}'" for name in option) for option in self.options]
        return ", ".join(options[:-1]) + separator + options[-1]


@dataclass(frozen=True)
class Named:
    """The shape of a mapping whose keys the user chooses. Its entries are sections or plain values."""

    entries: "type[Section] | None"


def shape_of(field: FieldInfo) -> "type[Section] | Named | None":
    """What a key holds: a section, named entries, or (None) a value."""
    candidates = (field.annotation, *get_args(field.annotation))
    sections = [
        c for c in candidates if get_origin(c) is None and isinstance(c, type) and issubclass(c, Section)
    ]
    section = sections[0] if sections else None
    return Named(section) if get_origin(field.annotation) is dict else section


def kind_of(field: FieldInfo) -> Kind:
    """Of a key that holds a value."""
    return next(kind for kind in field.metadata if isinstance(kind, Kind))


def as_mapping(tree: Tree) -> dict[str, Tree]:
    """A heading with nothing below it is an empty mapping."""
    if tree == "":
        return {}
    if not isinstance(tree, dict):
        raise Problem(f"expected a mapping of keys to values, found {describe_tree(tree)}")
    return tree


def named_entries(tree: Tree, heading: str) -> dict[str, Tree]:
    try:
        entries = {} if tree is None else as_mapping(tree)
    except Problem as problem:
        raise problem.under(heading) from None
    return {name: entry for name, entry in entries.items() if entry is not None}


class Section(BaseModel):
    # Only a whole deck is ever validated, so building a validator per section would waste start-up time.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    alternatives: ClassVar[tuple[OneOf, ...]] = ()
    shorthand: ClassVar[str] = ""  # the key that a single word in place of the section is the value of
    _filled: dict[str, Tree] = PrivateAttr()

    @classmethod
    def deck_keys(cls) -> dict[str, FieldInfo]:
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def rivals(cls, name: str) -> list[str]:
        return [rival for group in cls.alternatives for rival in group.rivals(name)]

    @classmethod
    def require_known(cls, name: str) -> None:
        require_key(name, cls.deck_keys())

    @classmethod
    def fill(cls, written: dict[str, Tree]) -> dict[str, Tree]:
        """Every key, with the text that was written, or else its default, or else None."""
        for name in written:
            cls.require_known(name)
        filled = {}
        for name, field in cls.deck_keys().items():
            tree = written.get(name)
            if tree is None and field.is_required():
                raise Problem("this key is required", name)
            if tree is None and all(written.get(rival) is None for rival in cls.rivals(name)):
                tree = copy.deepcopy(field.default)
            filled[name] = named_entries(tree, name) if isinstance(shape_of(field), Named) else tree
        for group in cls.alternatives:
            group.check(written)
        return filled

    def check(self, scope: Scope) -> None:
        """Raise a `Problem` if the values, each sound by itself, do not fit together."""

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, tree: Tree, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        assert isinstance(info.context, Scope)
        if cls.shorthand and tree and isinstance(tree, str):
            tree = {cls.shorthand: tree}
        filled = cls.fill(as_mapping(tree))
        section = validate(filled)
        section._filled = filled
        section.check(info.context)
        return section

    def to_tree(self) -> dict[str, Tree]:
        """The section as the user wrote it, with every default filled in."""
        tree: dict[str, Tree] = {}
        for attribute, field in type(self).model_fields.items():
            name, value = field.alias or attribute, getattr(self, attribute)
            if isinstance(value, Section):
                tree[name] = value.to_tree()
            elif isinstance(value, dict):
                tree[name] = {k: v.to_tree() if isinstance(v, Section) else v for k, v in value.items()}
            elif isinstance(value, Path):
                tree[name] = str(value)  # absolute, so that the deck may move
            elif value is not None:
                tree[name] = self._filled[name]
        return tree
