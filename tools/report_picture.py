"""`make report-picture`: photographs a report page for the docs."""

import os
import sys
import tempfile
from pathlib import Path

from polaris_cli import main
from tests.support.browser import opened


def take_picture(target):
    model = Path(os.environ["POLARIS_MODELS"], "pretrainedResnet_quant.tflite")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        main(["run", str(model), "--report", str(report)], standalone_mode=False)
        with opened(report, viewport={"width": 1060, "height": 1370}) as (page, _):
            page.screenshot(path=target)


if __name__ == "__main__":
    take_picture(sys.argv[1])
