import pytest

pytest.register_assert_rewrite("tests.acceptance.case", "tests.acceptance.batches")
