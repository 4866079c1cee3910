"""Who may use the admin API."""

from harness import MODEL, key_of, tenants
from test_operations import TOKENS


def test_a_token_that_may_only_read_gives_no_order(serve, replica):
    one = replica()
    rollout = {"name": "green", "weight": 0, "pool": "green"}
    models = [{"name": MODEL, "pools": {"blue": replica().url, "green": one.url}}]
    router = serve(models=models, rollouts=[rollout], admin=TOKENS, **tenants("a"))
    orders = {"forget": "a", **dict.fromkeys(["drain", "quarantine", "restore", "reset-cache"], one.url)}
    orders |= dict.fromkeys(["promote", "rollback", "weight"], "green")
    for order, target in orders.items():
        statuses = [router.api(order, target, key_of(name), weight=0.5).status for name in ("a", "read", "operate")]
        assert statuses == [401, 403, 200], order


def test_a_token_does_not_let_another_sites_page_in(serve, replica):
    router = serve(replica(), admin=TOKENS)
    for headers, status in [
        ({"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://localhost.other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ]:
        assert router.api("fleet", headers={**key_of("operate"), **headers}).status == status, headers


def test_without_tokens_the_api_is_closed_on_a_port_that_is_not_on_loopback(serve, replica):
    # The wrapper replaces the harness's own `--admin 0`, which is on loopback.
    router = serve(replica(), wrapper=["sh", "-c", 'exec "$1" "$2" "$3" "$4" --listen 0 --admin 0.0.0.0:0', "sh"])
    reply = router.api("fleet")
    assert reply.status == 403
    assert "add admin.tokens" in reply.error()
    assert router.admin("/metrics").status == 200
