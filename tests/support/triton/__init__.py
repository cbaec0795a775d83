"""What the triton backend's tests share. A test that imports it is skipped without Triton."""

import pytest

pytest.importorskip("triton")
