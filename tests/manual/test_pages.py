"""What can be checked in the manual without running it."""

import re
import shlex
import sys
from urllib.parse import unquote

import jsonschema
import pytest
import typer
import yaml

import motes.comm
from motes.commands import app
from motes.deck.json_schema import json_schema
from motes.deck.load import SCHEMAS, load_deck
from motes.deck.source import DeckSource

from manual_pages import PAGES
from short_examples import EXAMPLES
from support import ROOT, launch

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=str)


def targets(page):
    """Of the links within the project: a path, and an anchor or ""."""
    local = [link.partition("#") for link in page.links if not link.startswith("https://")]
    return [
        ((page.path.parent / path).resolve() if path else page.path, unquote(at)) for path, _, at in local
    ]


@each_page
def test_links_lead_somewhere(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in targets(page)
        if not path.exists() or (anchor and anchor not in PAGES[path].anchors)
    ]
    assert not broken


def test_the_index_lists_every_page_and_every_picture_is_shown():
    readme = PAGES[ROOT / "README.md"]
    assert PAGES.keys() - {path for path, _ in targets(readme)} == {readme.path}
    shown = {path for page in PAGES.values() for path, _ in targets(page)}
    assert set((ROOT / "docs").rglob("*.png")) <= shown


@each_page
def test_no_block_escapes_the_tests_by_its_language(page):
    assert {block.language for block in page.blocks()} <= {"sh", "python", "yaml", "text"}


def _loosened(schema):
    """For a part of a deck, which may lack what a whole one needs."""
    if isinstance(schema, dict):
        return {key: _loosened(part) for key, part in schema.items() if key != "required"}
    return list(map(_loosened, schema)) if isinstance(schema, list) else schema


PARTS = jsonschema.Draft7Validator(_loosened(json_schema()))


@each_page
def test_decks_load_and_parts_of_decks_have_real_keys(page):
    for block in page.blocks("yaml"):
        tree = yaml.safe_load(block.text)
        if "model" in tree and "time" in tree:
            load_deck(DeckSource(f"{page}, the block at line {block.line}", block.text))
        elif not block.file_name:  # The page's commands read a file that it names.
            assert any(PARTS.is_valid({"model": model} | tree) for model in SCHEMAS), block


@each_page
def test_commands_and_files_named_in_sentences_exist(page):
    commands = typer.main.get_command(app).commands
    recipes = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for span in page.spans:
        if match := re.fullmatch(r"motes ([a-z]+)( .*)?", span):
            options = {name for each in commands[match[1]].params for name in each.opts} | {"--help"}
            words = shlex.split(match[2] or "")
            assert {word for word in words if word.startswith("--")} <= options, span
            assert match[1] != "example" or all(word in EXAMPLES for word in words[:1] if word.islower()), (
                span
            )
        elif match := re.fullmatch(r"make ([a-z-]+)", span):
            assert match[1] in recipes, span
        elif (
            re.fullmatch(r"[a-z]+/[\w/.-]+\.(py|yaml|sh|md)", span)
            and (ROOT / span.partition("/")[0]).is_dir()
        ):
            assert (ROOT / span).exists(), span


PUBLIC = {f"{package.__name__}.{name}" for package in (motes, motes.comm) for name in dir(package)}


def python_names(page):
    code = "\n".join([*page.spans, *(block.text for block in page.blocks("python"))])
    code = re.sub(r"from (motes[\w.]*) import ", r"\1.", code)
    return set(re.findall(r"(?<![\w./-])motes(?:\.\w+)+", code))


def test_the_manual_names_all_that_is_public_and_nothing_private():
    assert python_names(PAGES[ROOT / "docs/running.md"]) == PUBLIC
    for_users = [page for page in PAGES.values() if page.path.name != "architecture.md"]
    assert set().union(*map(python_names, for_users)) == PUBLIC


def test_python_started_in_a_checkout_finds_the_layers_without_an_editable_install():
    done = launch(sys.executable, "-S", "-c", "import motes; motes.InputError", cwd=ROOT)
    assert done.returncode == 0, done.stderr
