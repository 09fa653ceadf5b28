"""Here `each_ctx` also takes `m128`, `m256f` and the odd configurations, in the long tests."""

import pytest

from tests.support.cases import NAMED, ODD


@pytest.fixture(
    scope="session",
    params=[
        *(pytest.param(name, marks=[pytest.mark.long] * (name in ("m128", "m256f"))) for name in NAMED),
        *(pytest.param(path, id=path.stem, marks=pytest.mark.long) for path in ODD),
    ],
)
def each_ctx(request, context):
    return context(f"sim:{request.param}")
