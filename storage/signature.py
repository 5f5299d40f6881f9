"""The mark that tells the pictures of `motes plot` from a user's own."""

from pathlib import Path

_HEADER_BYTES = 1024


def signature(path: Path) -> str:
    """Kept in the picture's header. It holds the file's name, so a user's renamed copy is not ours."""
    return f"motes plot wrote {path.name}"


def signed_pictures(folder: Path) -> list[Path]:
    return sorted(filter(_is_signed, [*folder.glob("*.png"), *folder.glob("*.gif")]))


def _is_signed(path: Path) -> bool:
    if not (path.is_file() and path.name.isascii()):
        return False
    with path.open("rb") as file:
        return signature(path).encode() in file.read(_HEADER_BYTES)
