"""Writing moments."""

from datetime import UTC, datetime

from hypothesis import given, strategies as st

from custom_components.magpie.engine.model.time import iso


@given(st.floats(-1e9, 1e11))
def test_a_moment_is_written_as_the_standard_library_would(moment):
    assert iso(moment) == datetime.fromtimestamp(int(moment), UTC).isoformat()
