"""The pages on integration say what `polaris.isa` says, and all of it."""

import re

from polaris.isa import Config
from tools.isa_tables import BLOCK, PAGES, SUBJECTS, refreshed


def test_the_tables_are_current_and_complete():
    texts = [page.read_text() for page in PAGES]
    assert [refreshed(text) for text in texts] == texts, "run make tables"
    shown = [name for text in texts for block in BLOCK.finditer(text) for name in block[2].split()]
    assert sorted(shown) == sorted(SUBJECTS)


def test_the_example_configuration_loads(tmp_path):
    (path := tmp_path / "mine.toml").write_text(
        re.search(r"```toml\n(.*?)```", PAGES[0].read_text(), re.S)[1]
    )
    assert Config.load(path).name == "mine"
