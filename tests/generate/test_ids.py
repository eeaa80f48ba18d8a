import json
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatewright import InputError, ShortIds

IDS = st.one_of(st.uuids().map(str), st.integers(0, 5), st.sampled_from(["k1", "K2", "name"]))
PLAIN = st.one_of(
    st.none(), st.booleans(), st.integers(0, 5), st.sampled_from(["k1", "k3", "", "name"])
)
CONTRACTS = st.recursive(
    st.fixed_dictionaries({"id": IDS}, optional={"wordIds": st.lists(IDS), "name": PLAIN}),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.fixed_dictionaries({"parent_id": IDS, "child": inner}),
        st.builds(lambda id, child: {"id": id, "seen": {id: child}, "like": id}, IDS, inner),
    ),
    max_leaves=6,
)


@given(CONTRACTS)
def test_the_round_trip_restores_everything_and_no_real_id_is_shown(contract):
    ids = ShortIds(contract)
    shown = json.dumps(ids.encode(contract))
    assert "-" not in shown
    assert ids.decode(json.loads(shown)) == contract


def test_a_number_is_an_id_only_under_an_ids_key():
    contract = {"id": 3, "count": 3, "valid": "yes", "ref": "abc"}
    assert ShortIds(contract, keys=("ref",)).encode(contract) == {
        "id": "k1",
        "count": 3,
        "valid": "yes",
        "ref": "k2",
    }


def test_a_reply_may_vary_the_case_and_may_not_invent_an_id():
    ids = ShortIds({"id": "real"})
    assert ids.decode({"pick_id": " K1", "why": "k1 is best"}) == {
        "pick_id": "real",
        "why": "k1 is best",
    }
    for made_up in ("k2", "real"):
        with pytest.raises(InputError, match="none of those given"):
            ids.decode({"id": made_up})
    with pytest.raises(InputError, match="not in the contract"):
        ids.encode({"id": "another"})


def test_ids_of_any_type_and_depth_are_covered():
    contract = {"userUuid": UUID(int=1), "_id": {"$oid": "5f43"}, "id": 7, "seen": {"7": 7}}
    ids = ShortIds(contract)
    shown = {"userUuid": "k1", "_id": {"$oid": "k2"}, "id": "k3", "seen": {"k4": 7}}
    assert (ids.encode(contract), ids.decode(shown)) == (shown, contract)
    for made_up in ("k9", ["k1", "k9"], {"pick": "k9"}, {"k9": 1}):
        with pytest.raises(InputError):
            ids.decode(made_up)


@pytest.mark.parametrize(
    ("key", "record"), [("by_id", "cat"), ("wordsById", 3), ("ids", {"name": "cat", "n": 3})]
)
def test_in_an_index_the_keys_are_the_ids(key, record):
    ids = ShortIds({key: {"8f1c": record}})
    assert ids.encode({key: {"8f1c": record}}) == {key: {"k1": record}}
    assert ids.decode({key: {"k1": record}}) == {key: {"8f1c": record}}
