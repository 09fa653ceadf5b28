import polaris
from tools.api_reference import PAGE, page


def test_the_reference_is_current_and_complete():
    text = PAGE.read_text(encoding="utf-8")
    assert text == page(), "run make tables"
    names = {*polaris.__all__, *polaris.ops.__all__} - {"ops"}
    assert [name for name in names if f"### `{name}`" not in text] == []
    assert "\nContext.load_model(model" in text and "| `estimated_cycles` |" in text
