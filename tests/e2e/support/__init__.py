import pytest

pytest.register_assert_rewrite("support.agents", "support.lab")
