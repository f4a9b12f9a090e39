"""Where the tests find the checkout, their own data and other people's."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
TEST_DATA = CHECKOUT / "tests" / "data"
SHARED_DATA = CHECKOUT.parent / "shared" / "data"
