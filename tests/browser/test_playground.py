"""The playground says what the router would do, and does none of it."""

from harness import MODEL, PROOF, chat, tenants
from scenes import api
from selenium.webdriver import Keys

DECISION, DIAL, EDITS = (f"[aria-label='{title}']" for title in ("Decision", "Reasoning dial", "Edits"))


def test_a_prompt_shows_its_spans_rule_edits_and_replica(tab, busy):
    calls = sum(len(replica.calls) for replica in busy.replicas)
    tab.open(busy, "playground")
    # Each emoji is one code point but two of JavaScript's characters.
    text = "😀😀 Send the invoice to jo@example.com 😀 and charge 4111 1111 1111 1111, please."
    tab.paste("textarea", text)
    tab.sees(text, ".quoted")
    assert tab.texts("mark") == ["jo@example.com", "4111 1111 1111 1111"]
    assert tab.find("mark").get_attribute("data-type") == "EMAIL_ADDRESS"
    facts = tab.facts(DECISION)
    assert (facts["Rule"], facts["Model"]) == ("billing", MODEL)
    assert facts["Replica"].split()[0] in [replica.url for replica in busy.replicas]
    assert "chat_template_kwargs.enable_thinking = false" in tab.texts(".edits li")
    assert '"content": "New."' in tab.text(EDITS)
    assert sum(len(replica.calls) for replica in busy.replicas) == calls
    assert len(api(busy, "decisions")["decisions"]) == 13


def test_the_tenant_and_model_are_those_chosen(tab, serve):
    rules = [{"name": "for-b", "when": {"tenant": "b"}, "then": {"reasoning": "always"}}]
    router = serve(rules=rules, **tenants("a", "b"))
    tab.open(router, "playground")
    tab.press("Small talk")
    tab.sees("none matched", DECISION)
    assert f'model = "{MODEL}"' in tab.texts(".edits li")
    tab.choose("[name=model]", MODEL)
    tab.choose("[name=tenant]", "b")
    tab.sees("for-b", DECISION)
    assert tab.facts(DIAL)["This prompt"] == "Reasoning is on The price does not decide this one."
    assert "model =" not in tab.text(".edits")


def test_the_dial_shows_what_another_price_would_change(tab, serve):
    router = serve(reasoning={"price": 5.5})
    for request in (chat(PROOF), chat()):
        router.send(request)
    router.audit(2)
    tab.open(router, "playground")
    tab.paste("textarea", PROOF)
    tab.sees("Reasoning is on", DIAL)
    assert "as configured 5.5" in tab.text(DIAL) and "enable_thinking = true" in tab.text(EDITS)

    tab.find("input[type=range]").send_keys(Keys.END)
    tab.sees("Reasoning goes from on to off", DIAL)
    assert "against a price of 100" in tab.facts(DECISION)["Prediction"]
    assert "enable_thinking = false" in tab.text(EDITS)
    assert tab.facts(DIAL)["Recent traffic"].startswith("1 of 2 requests thought; 0 would")

    tab.press("thorough")
    tab.sees("Reasoning stays on", DIAL)
    assert "reasoning.price: thorough" in tab.text(DIAL)
    assert api(router, "overview")["price"] == 5.5


def test_a_refusal_is_explained(tab, serve):
    router = serve()
    api(router, "quarantine", router.replicas[0].url)
    tab.open(router, "playground")
    tab.press("A proof")
    tab.sees("refused: 503", DECISION)
    assert "replica" in tab.text(f"{DECISION} .notice") and not tab.texts(EDITS)
