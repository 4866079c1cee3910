"""Each page shows what the router did."""

import pytest
from harness import MODEL, chat, eventually, key_of, tenants
from scenes import api
from selenium.webdriver import Keys
from thinking_replica import loops, mixed, send_all, thinking

ESTIMATED, MEASURED = "[aria-label='Estimated savings']", "[aria-label='Measured savings']"
QUALITY = "[aria-label='Accuracy and saving']"


def number(text):
    scales = {"K": 1e3, " ms": 1e-3, " s": 1, "×": 1, "": 1}
    return next(float(text.removesuffix(unit)) * scale for unit, scale in scales.items() if text.endswith(unit))


def test_a_new_router_says_how_to_get_traffic(tab, serve):
    router = serve()
    for page, advice in [("rollouts", "No drift seen"), ("tenants", "share one cache"), ("decisions", "No requests")]:
        tab.open(router, page)
        assert advice in tab.text()
    tab.open(router, "overview")
    assert "reckon serve --demo --traffic" in tab.text() and not tab.texts("canvas")
    router.send(chat())
    eventually(lambda: tab.figures()["Requests served"] == "1")
    assert len(tab.texts("canvas")) == 6


def test_the_cache_page_counts_hits_and_shows_saved_tool_tokens_beside_lost_ones(tab, serve):
    tab.open(serve(), "cache")
    assert "The cache is off" in tab.text() and "Every tool is sent" in tab.text()
    router = serve(cache={"mode": "exact"}, tools={"select": 1, "deadline": "60s"})
    tools = [{"type": "function", "function": {"name": f"tool_{n}", "description": "Words. " * 99}} for n in range(4)]
    for text in ("One", "One", "Two"):
        router.send(chat(text, tools=tools))
    records = [record["tools"] for record in router.audit(3)]
    tab.open(router, "cache")
    assert tab.texts('td[data-label="Exact hits"]') == ["1"] and tab.texts('td[data-label="Trimmed"]') == ["3"]
    assert tab.texts('td[data-label="Cached tokens lost"]') == [str(records[2]["lost_tokens"])] != ["0"]


def test_the_overview_adds_up_the_traffic(tab, busy):
    overview = api(busy, "overview")
    tab.open(busy, "overview")
    shown = tab.figures()
    assert (shown["Replicas up"], shown["Requests served"], shown["Reasoning price"]) == ("2 of 2", "12", "6")
    assert (shown["Requests thinking"], shown["Cache hit rate"]) == ("25%", "25%")
    saved = sum(record["cost"] for record in busy.audit(13) if record.get("reasoning") == "off")
    assert number(shown["Tokens saved"]) == number(tab.figures(ESTIMATED)["Tokens"]) == pytest.approx(saved, rel=0.05)
    assert any(number(shown["p95 latency"]) == pytest.approx(one["p95"], rel=0.01) for one in overview["history"])
    busiest = sum(period["most_picks"] for period in overview["history"])
    assert number(shown["Replica skew"]) == pytest.approx(busiest / 6, abs=0.01)
    assert tab.figures(MEASURED) == {} and "reasoning.holdout" in tab.text(MEASURED)

    plotted = "Chart.getChart(document.querySelector('canvas')).data.datasets[0].data"
    for label in ("5 min", "1 hour"):
        tab.press(label)
        assert f"In the last {label}" in tab.text()
        eventually(lambda: sum(tab.script(plotted)) == pytest.approx(saved, rel=0.01))


def test_the_first_panel_says_when_accuracy_is_not_measured(tab, busy):
    tab.open(busy, "overview")
    assert "The cost in accuracy is not measured" in tab.texts("main .card")[0]


def test_the_first_panel_shows_each_loops_loss_and_saving(tab, serve):
    router = serve(reasoning={"max_loss": 2}, guards={"pii": "off", "injection": "off"}, **tenants("a", "b"))
    thinking(router.replicas[0])
    send_all(router, mixed(200), headers=key_of("a"))
    send_all(router, mixed(2), headers=key_of("b"))
    tab.open(router, "overview")
    loop, shown = loops(router)["a"], tab.figures(QUALITY)
    assert float(shown["Points of accuracy lost"]) == pytest.approx(loop["loss"]["mean"], abs=0.01)
    assert float(shown["Net saving of tokens"][:-1]) == pytest.approx(100 * loop["saved"]["mean"], abs=0.1)
    curve = tab.script("Chart.getChart(document.querySelectorAll('canvas')[2]).data.datasets[0].data")
    assert curve == [point["saved"] for point in loop["curve"]] and len(curve) > 3
    tab.choose(f"{QUALITY} select", f"{MODEL} for b")
    tab.sees("warming up", QUALITY)
    assert tab.figures(QUALITY)["Comparisons"] == "2"


def test_shadow_mode_is_announced(tab, serve):
    tab.open(serve(shadow=True), "overview")
    assert tab.text(".notice").startswith("Shadow mode")


def test_measured_savings_come_from_the_holdout_alone(tab, serve):
    router = serve(reasoning={"holdout": 0.5}, guards={"pii": "off", "injection": "off"})
    router.send(chat())
    tab.open(router, "overview")
    assert "It takes 30 of each" in tab.text(MEASURED) and tab.figures(MEASURED)["Tokens per request"] == "–"
    for n in range(120):
        router.send(chat(f"Hello there, good morning! ({n})"))
    saving = api(router, "overview")["savings"][0]
    tab.sees(f"{MODEL}: {saving['decided']} requests decided, {saving['held_out']} held out", MEASURED)
    assert tab.figures(MEASURED)["Tokens per request"] == "500"
    assert number(tab.figures(ESTIMATED)["Tokens"]) == pytest.approx(saving["estimated_tokens"], rel=0.01)


def test_the_fleet_shows_each_replica(tab, busy):
    tab.open(busy, "fleet")
    tab.sees("42%")
    known = {one["url"]: one["cached_tokens"] for one in api(busy, "fleet")["replicas"]}
    for row, replica in zip(tab.rows("Replicas"), busy.replicas, strict=True):
        assert row["Replica"].startswith(f"127.0.0.1:{replica.port} {MODEL}")
        assert (row["State"], row["In flight"]) == ("up", "0")
        assert number(row["Cached tokens"].split()[0]) == pytest.approx(known[replica.url], rel=0.05)


def test_a_replica_that_fails_its_probes_is_shown_down(tab, serve):
    router = serve(replicas=2)
    tab.open(router, "fleet")
    router.replicas[1].kill()
    eventually(lambda: tab.figures()["Replicas up"] == "1 of 2")
    assert [row["State"] for row in tab.rows("Replicas")] == ["up", "down Fails its probes"]


def test_tenants_show_use_limits_and_findings_and_lead_to_their_decisions(tab, busy):
    tab.open(busy, "tenants")
    columns = ["Tenant", "Requests", "Over limit", "Tokens in", "Limits", "Guard findings"]
    assert [[row[column] for column in columns] for row in tab.rows("Tenants")] == [
        ["acme Weight 1", "11", "0", "1.1K", "none", "EMAIL_ADDRESS 1"],
        ["globex Weight 2", "2", "1", "100", "1 requests/min 4 at once", "none"],
    ]
    tab.find("input[type=search]").send_keys("GLO")
    assert len(tab.rows("Tenants")) == 1
    tab.press("globex")
    tab.await_page("decisions")
    assert sorted((row["Tenant"], row["Status"]) for row in tab.rows("Decisions")) == [
        ("globex", "200"),
        ("globex", "429"),
    ]


def test_rollouts_compare_their_sides_and_drift_is_located(tab, busy):
    tab.open(busy, "rollouts")
    assert "Tries the prompt shop@v2 on 100% of conversations" in tab.text()
    sides = [(row["Side"], row["Requests"], row["Errors"], row["Hit rate"]) for row in tab.rows("new-tone")]
    assert sides == [("Canary", "1", "0%", "25%"), ("The rest", "0", "–", "–")]
    [drift] = tab.rows("Prefix drift")
    assert (drift["Tenant"], drift["Where"], drift["Variants"]) == ("acme", "System prompt, byte 10", "6")


def test_decisions_are_filtered_and_the_address_keeps_the_filters(tab, busy):
    tab.open(busy, "decisions")
    assert len(tab.rows("Decisions")) == 13
    tab.choose("[name=reasoning]", "on")
    assert [(row["Subject"], row["Reasoning"]) for row in tab.rows("Decisions")] == [("math", "on predicted")] * 3
    tab.find("[name=q]").send_keys("proof-2")
    tab.driver.refresh()
    tab.sees("1 of 13 decisions")
    tab.choose("[name=tenant]", "globex")
    assert "No decision matches" in tab.text()
    tab.press("Clear the filters")
    tab.type("email_address")
    assert [row["Guards"] for row in tab.rows("Decisions")] == ["flagged"]


def test_a_decision_gives_its_reasons(tab, busy):
    [decision] = [one for one in api(busy, "decisions")["decisions"] if one["record"]["request_id"] == "personal"]
    tab.open(busy, "decisions")
    tab.press("Why personal")
    facts = tab.facts("dialog")
    assert facts["Reasoning"] == f"off predicted {decision['reason']}"
    assert f"for {decision['record']['cost']:,} more tokens" in facts["Prediction"]
    assert (facts["Rule"], facts["Prompt"], facts["Rollouts"]) == ("billing", "shop@v2", "new-tone: canary")
    assert facts["Guards"].startswith("flagged EMAIL_ADDRESS 1") and facts["Tokens"] == "100 in, 25 cached, 20 out"
    assert facts["Replica"].startswith(decision["record"]["replica"])
    tab.type(Keys.ESCAPE)
    assert tab.focused() == "Why personal"


def test_new_decisions_arrive_unless_paused(tab, serve):
    router = serve()
    for _ in range(51):
        router.send(chat())
    router.audit(51)
    tab.open(router, "decisions")
    assert len(tab.rows("Decisions")) == 50
    tab.press("Show more")
    assert len(tab.rows("Decisions")) == 51
    tab.find("[name=paused]").click()
    router.send(chat())
    polls = "performance.getEntriesByType('resource').filter(e => e.name.endsWith('/decisions')).length"
    before = tab.script(polls)
    eventually(lambda: tab.script(polls) > before)
    assert tab.text(".tally") == "51 decisions"
    tab.find("[name=paused]").click()
    tab.sees("52 decisions")
