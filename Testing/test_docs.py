import re
import runpy
from pathlib import Path

import taskdenoise as td

ROOT = Path(__file__).resolve().parents[1]


def test_the_api_reference_is_current_and_explains_every_argument():
    page = runpy.run_path(str(ROOT / "docs" / "write_api.py"))["page"]()
    assert page == (ROOT / "docs" / "api.md").read_text("utf-8"), "Run python docs/write_api.py"
    assert all(f"### `td.{name}`" in page for name in td.__all__)


def test_the_citation_and_the_changelog_name_this_version():
    assert f"version: {td.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[1] == td.__version__
