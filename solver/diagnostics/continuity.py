"""One file must not mix two meanings, so a resumed run may not redefine a diagnostic."""

import hashlib

from motes.deck.diagnostics import Diagnostic
from motes.deck.schema import Deck
from motes.deck.section import Section
from motes.storage.directory import RunDirectory


def _meaning(value: object) -> object:
    if isinstance(value, Section):
        return _meaning(value.definition() if isinstance(value, Diagnostic) else dict(value))
    return [(key, _meaning(each)) for key, each in value.items()] if isinstance(value, dict) else value


def fingerprint(wanted: Diagnostic) -> str:
    return hashlib.blake2b(repr(_meaning(wanted)).encode(), digest_size=8).hexdigest()


def require_continuable(deck: Deck, directory: RunDirectory, step: int) -> None:
    """On rank 0, before a run goes on from a step."""
    begun = {
        key for key, series in directory.all_series().items() if (series.records()["step"][:1] <= step).any()
    }
    for kind, name, wanted in deck.output.diagnostics():
        series = directory.series(kind, name)
        if (kind, name) in begun and (series.description() or {}).get("definition") != fingerprint(wanted):
            raise deck.error(
                f"output.{kind}.{name}",
                f"differs from what {series.path} has recorded so far. Only its schedule may change: give "
                "it another name, or remove that file",
            )
