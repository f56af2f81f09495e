import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PARTS = ["clients", "cases", "workflow", "routes", "scoring", "history", "reports", "jobs", "cli"]


def test_a_part_imports_only_from_those_above_it():
    upward = [
        f"{path.relative_to(ROOT)} imports {node.module}"
        for place, part in enumerate(PARTS[:-1])
        for path in (ROOT / "bridge" / part).glob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and re.match(rf"bridge\.({'|'.join(PARTS[place + 1 :])})\b", node.module)
    ]
    assert upward == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    for target, _, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(#([^)]+))?\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
