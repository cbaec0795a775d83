"""The comparison of the defaults."""

import numpy as np
import pytest

from asv_bench.studies import records
from asv_bench.studies.defaults import command, measure


def test_calibration_error_by_hand():
    said, happened = np.array([0.15, 0.15, 0.95, 0.95]), np.array([0, 1, 1, 1])
    assert measure.calibration_error(said, happened) == pytest.approx((0.7 + 0.1) / 4)


def test_a_generated_table_gives_its_recorded_score():
    found = measure.measure("tiny", "tmkit")
    assert found["score"] == pytest.approx(records.read(command.RECORDS)["tmkit"]["tiny"]["score"])
