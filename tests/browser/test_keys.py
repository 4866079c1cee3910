"""Tenants and keys are made in the browser, and their usage is shown."""

from harness import SECRET, chat


def test_a_tenant_gets_a_key_whose_usage_is_shown_until_it_is_revoked(tab, serve):
    router, name = serve(secret=SECRET), "<b>r/d</b>"
    tab.expected_failures = ["400"]
    tab.open(router, "usage")
    tab.sees("No usage to show")
    tab.open(router, "tenants")
    tab.press("Add or replace A tenant")
    tab.paste("dialog [name=name]", name)
    tab.paste("dialog [name=tokens]", "1000")
    tab.press("Add or replace")
    tab.sees("0 of 1K tokens this month")

    tab.open(router, "keys")
    tab.press(f"New key {name}")
    tab.paste("dialog [name=name]", "laptop")
    tab.press("New key")
    headers = {"Authorization": f"Bearer {tab.find('dialog code').text}"}
    assert router.send(chat(), headers=headers).status == 200
    tab.open(router, "usage")
    tab.sees(name)
    [row] = tab.rows("Usage")
    assert (row["Name"], row["Requests"], row["Tokens in"], row["Cached"]) == (name, "1", "100", "25")
    assert tab.find("canvas").get_attribute("aria-label") == "Tokens a day, up to 120"

    tab.open(router, "keys")
    tab.act("Revoke", router.api("keys").json()["keys"][0]["id"])
    tab.sees("It has none.")
    assert router.send(chat(), headers=headers).status == 401
