from hypothesis import given
from hypothesis import strategies as st

from flipwatch.audit.sight import Sent
from flipwatch.graders.requests import strings_in
from flipwatch.model.trial import ModelRequest

WORDS = st.sampled_from(["a", "b", "c", "d"])
BODIES = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2)
)


@given(st.lists(st.dictionaries(st.sampled_from(["system", "messages"]), BODIES), max_size=4))
def test_what_was_sent_has_each_string_once_in_the_order_that_it_came(bodies):
    sent = Sent(ModelRequest(wire="anthropic", body=body) for body in bodies)
    assert sent.text.split() == list(dict.fromkeys(strings_in(bodies)))
