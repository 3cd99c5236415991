"""For plugin authors: the real engine without Kafka, and the checks that every built-in passes.

@pytest.mark.parametrize("check", CHECKS)
def test_the_shipped_checks(check):
    check(MyRecommender)
"""

from streamrec.testing.checks import CHECKS, follows_taste
from streamrec.testing.sandbox import Sandbox

__all__ = ["CHECKS", "Sandbox", "follows_taste"]
