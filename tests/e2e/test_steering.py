"""A client's headers and fields cannot choose a route, a priority, a rank, a slot or a KV transfer."""

import pytest
from harness import chat, key_of, tenants

pytestmark = pytest.mark.both_shells

ALWAYS_REMOVED = [
    "X-Original-URL",
    "X-Rewrite-URL",
    "X-Forwarded-Prefix",
    "X-HTTP-Method-Override",
    "X-Envoy-Original-Dst-Host",
    "X-Reckon-Model",
]
REMOVED_WITH_TENANTS = ["Api-Key", "Cookie", "X-Vllm-Priority", "X-Data-Parallel-Rank", "X-Prefiller-Host-Port"]
FIELDS = {
    **dict.fromkeys(["priority", "data_parallel_rank", "routed_dp_rank", "disagg_prefill_dp_rank", "id_slot"], 1),
    **dict.fromkeys(["bootstrap_host", "bootstrap_port", "bootstrap_room", "kv_transfer_params"], "steer"),
    "vllm_xargs": {"kv_transfer_params": "steer", "kv_cache_report_mode": "steer", "kept": 1},
    "sampling_params": {"extra_args": {"kv_transfer_params": "steer", "kept": 1}},
}


def passed_on(router, one, names):
    """Those of these headers that reach the replica."""
    value = one.url.removeprefix("http://")
    assert router.send(chat(), headers={**dict.fromkeys(names, value), **key_of("a")}).status == 200
    return [name for name in names if name in one.calls[-1].headers]


def test_with_tenants_each_steering_header_and_field_is_removed(serve, replica):
    one = replica()
    router = serve(one, **tenants("a"))
    assert passed_on(router, one, [*ALWAYS_REMOVED, *REMOVED_WITH_TENANTS, "X-Selected-Model", "X-Kept"]) == ["X-Kept"]
    assert router.send(chat(**FIELDS), headers=key_of("a")).status == 200
    assert {name: value for name, value in one.calls[-1].json().items() if name in FIELDS} == {
        "vllm_xargs": {"kept": 1},
        "sampling_params": {"extra_args": {"kept": 1}},
    }


def test_without_tenants_only_what_changes_the_route_is_removed(serve, replica):
    one = replica()
    router = serve(one)
    assert passed_on(router, one, [*ALWAYS_REMOVED, *REMOVED_WITH_TENANTS]) == REMOVED_WITH_TENANTS
    assert router.send(chat(**FIELDS)).status == 200
    assert {name: one.calls[-1].json().get(name) for name in FIELDS} == FIELDS
