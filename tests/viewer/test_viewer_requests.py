"""Whatever the page's fields hold, a request is answered or refused, and the run goes on."""

import json
from urllib.parse import urlencode

from hypothesis import given
from hypothesis import strategies as st

NUMBERS = st.sampled_from([0, 1, 2, -1, 0.5, 65_535, 1e9, 1e308, 10**30, float("nan")])
FIELDS = NUMBERS | st.text(max_size=3) | st.none() | st.lists(st.lists(NUMBERS, max_size=3))
QUERIES = st.dictionaries(
    st.sampled_from(["time", "vehicle", "trail", "window", "lost", "packet"]), NUMBERS
)
SETTINGS = st.sampled_from(["range", "delay", "jitter", "loss", "topology"])
EVENTS = st.fixed_dictionaries(
    {"action": st.just("set"), "network": st.just("air")}
    | {"values": st.dictionaries(SETTINGS, FIELDS, max_size=1)}
) | st.fixed_dictionaries({"action": st.just("radio_off"), "vehicles": st.lists(NUMBERS)})
REQUESTS = st.fixed_dictionaries({"do": st.just("event"), "event": EVENTS}) | st.fixed_dictionaries(
    {"do": st.sampled_from(["speed", "jump"]), "value": FIELDS}
)


def test_any_query_and_any_change(serve, chatter):
    served = serve("run", chatter, "--view", "--view-paused")

    @given(QUERIES, REQUESTS)
    def ask(query, request):
        assert served.request(f"frame?{urlencode(query)}")[0] in (200, 400)
        assert served.request("act", json.dumps(request))[0] in (200, 400)

    ask()
    assert served.request("act", '{"do": "stop"}')[0] == 200
    assert served.process.wait(60) == 0
