"""A request with more personal data than the guards can keep track of is refused, and not masked in part."""

import pytest
from harness import chat


@pytest.mark.numeric
@pytest.mark.usefixtures("cached_encoder")
def test_over_100000_pieces_of_personal_data_are_refused(serve, replica):
    one = replica()
    router = serve(one, classifier={}, guards={"pii": "mask", "budget": "4KB", "deadline": "60s"})
    reply = router.send(chat("jo@example.org " * 100_001))
    assert (reply.status, one.calls) == (400, [])
    assert "over 100000 pieces of personal data" in reply.error()
