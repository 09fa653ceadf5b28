"""The page that `polaris run --report` writes."""

from html.parser import HTMLParser

import numpy as np
import pytest

from polaris_cli.models.page import render
from tests.support.networks import DIGITS, chain, identity

NAME = """</td><b a="1">&amp;'{{ 7 * 7 }}"""


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def report_of(ctx, model):
    net = ctx.load_model(model)
    net(np.zeros(net.inputs[0].shape))
    return net.report


def test_it_draws_every_layer_to_scale(each_ctx):
    report = report_of(each_ctx, DIGITS)
    page = Parsed(render("digits", report))
    widths = [float(attrs["width"]) for _, attrs in page.tags if attrs.get("class") == "span"]
    cycles = [layer.cycles for layer in report.layers if layer.cycles]
    assert np.allclose(np.divide(widths, sum(widths)), np.divide(cycles, report.cycles), atol=1e-4)
    heights = [float(attrs["cy"]) for tag, attrs in page.tags if tag == "circle"]
    rates = [layer.utilization for layer in report.layers if layer.macs]
    assert np.corrcoef(heights, np.log(rates))[0, 1] < -0.999
    assert {f"{count:,}" for count in (*cycles, report.cycles)} <= set(page.texts)


def test_it_draws_the_scratchpad_to_scale(m16):
    report = report_of(m16, chain(4, side=48, channels=8))
    boxes = [attrs for _, attrs in Parsed(render("chain", report)).tags if "stay" in attrs.get("class", "")]
    assert any(stay.rolling for stay in report.scratchpad)
    for box, stay in zip(boxes, report.scratchpad, strict=True):
        x, y, width, height = (float(box[key]) for key in ("x", "y", "width", "height"))
        cycles = [layer.cycles / report.cycles for layer in report.layers]
        times = sum(cycles[: stay.first_layer]), sum(cycles[: stay.last_layer + 1])
        assert ((x - 60) / 910, (x + width - 60) / 910) == pytest.approx(times, abs=1e-3)
        addresses = np.array([stay.address, stay.address + stay.size_bytes]) / m16.config.scratchpad_bytes
        assert ((170 - y - height) / 160, (170 - y) / 160) == pytest.approx(addresses, abs=1e-3)
        assert ("rolling" in box["class"]) == stay.rolling


def test_it_needs_no_other_file(m64):
    for tag, attrs in Parsed(render("digits", report_of(m64, DIGITS))).tags:
        assert tag != "script"
        assert "src" not in attrs
        assert attrs.get("href", "#").startswith("#")


def test_names_stay_text(m64):
    page = Parsed(render(NAME, report_of(m64, identity([3], name=NAME))))
    assert {NAME, f"{NAME} flat"} <= set(page.texts)
    assert ("td", {"title": f"{NAME} flat"}) in page.tags
    assert "b" not in dict(page.tags)


@pytest.mark.long
@pytest.mark.parametrize("width", [400, 1200])
def test_in_a_browser(m64, tmp_path, width):
    from tests.support.browser import opened

    (path := tmp_path / "report.html").write_text(render(NAME, report_of(m64, DIGITS)), "utf-8")
    with opened(path, viewport={"width": width, "height": 800}) as (page, events):
        assert page.inner_text("h1") == NAME
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for shapes, count in (("#timeline .span", 5), ("#roofline circle", 4)):
            boxes = [shape.bounding_box() for shape in page.locator(shapes).all()]
            assert [min(box["width"], box["height"]) > 3 for box in boxes] == [True] * count
        page.locator("#timeline .span").nth(1).click()
        assert "conv2" in page.inner_text("tr:target")
        assert events == [path.as_uri()]
