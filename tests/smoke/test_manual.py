"""Every example in docs/ and examples/ runs, and what is generated is current."""

import re
import runpy
import shlex
from importlib.util import find_spec

import pytest
from building import plan_of
from support import ROOT, command, python

ALL_PAGES = [*sorted((ROOT / "docs").glob("*.md")), ROOT / "README.md"]
# The examples of these need a GPU, or a package that their own tests make.
PAGES = [
    page
    for page in ALL_PAGES
    if page.stem not in ("performance", "releasing", "shipping", "verification")
]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def can_run(source):
    return "import torch" not in source or find_spec("torch")


@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text()], ids=lambda p: p.name)
def test_a_pages_examples(require, page, tmp_path):
    """A block with a name is saved as that file. The Python blocks make one program."""
    require("gfx942", "fp16", "bf16", "fp8")
    require("gfx1100", "fp16")
    blocks = BLOCK.findall(page.read_text())
    for language, name, text in blocks:
        if name:
            (tmp_path / name).write_text(text)
        if language == "toml":
            assert plan_of(text, None if "targets" in text else "gfx942", None).instances
        for line in re.findall("^hipwright (.*)", text, re.MULTILINE) if language == "sh" else ():
            words = [
                path for w in shlex.split(line) for path in (tmp_path.glob(w) if "*" in w else [w])
            ]
            assert command(*words, cwd=tmp_path).stdout
    python(
        "-c",
        "\n".join(text for language, _, text in blocks if language == "python" and can_run(text)),
    )


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example(sim, example):
    if not can_run(example.read_text()):
        pytest.skip("it needs PyTorch")
    assert python(example).stdout


def test_generated_sections_are_current():
    regenerated = runpy.run_path(ROOT / "docs/generate.py")["regenerated"]
    stale = [page.name for page in ALL_PAGES if regenerated(page.read_text()) != page.read_text()]
    assert not stale, "Run: python docs/generate.py"


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", text.replace(" ", "-")) for text in headings]
