"""Rules about the project itself."""

import pytest


@pytest.mark.parametrize(
    "source",
    [
        "def test(): pytest.skip('no data')",
        "@pytest.mark.skip\ndef test(): pass",
        "@pytest.fixture\ndef data(): pytest.skip('no data')\ndef test(data): pass",
        "pytest.importorskip('not_installed')",
    ],
)
def test_no_skips_turns_every_kind_of_skip_into_a_failure(source, pytester):
    pytester.makepyfile(test_skipped=f"import pytest\n{source}", test_passing="def test(): pass")
    options = "-p", "no_skips", "-o", "addopts="
    assert pytester.runpytest_inprocess(*options).ret == 0
    assert pytester.runpytest_inprocess(*options, "--no-skips").ret != 0
