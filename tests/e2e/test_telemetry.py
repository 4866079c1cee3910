import json
import re

from google.protobuf.json_format import ParseDict
from harness import MODEL, PROOF, chat, eventually
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def spans_in(collector):
    for call in collector.calls:
        ParseDict(call.json(), ExportTraceServiceRequest())  # It refuses any field that OTLP lacks.
    return [span for call in collector.calls for span in call.json()["resourceSpans"][0]["scopeSpans"][0]["spans"]]


def test_a_span_joins_the_clients_trace_and_the_replica_joins_ours(serve, replica):
    backend, collector = replica(), replica()
    collector.behaviour = lambda call: call.reply({})
    router = serve(backend, telemetry={"otlp": collector.url}, env={"OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b"})
    router.send(chat(PROOF, stream=True), headers={"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "a=b"})
    router.send(chat(), headers={"traceparent": f"00-{TRACE}-{PARENT}-00"})
    router.send(chat(), headers={"traceparent": "00-nonsense"})
    router.stop()
    joined, fresh = spans_in(collector)
    assert (collector.calls[0].target, collector.calls[0].headers["x-key"]) == ("/v1/traces", "a b")
    assert (joined["traceId"], joined["parentSpanId"], joined["name"]) == (TRACE, PARENT, f"chat {MODEL}")
    sent = [call.headers.get_all("traceparent") for call in backend.calls]
    assert sent[0] == [f"00-{TRACE}-{joined['spanId']}-01"] and backend.calls[0].headers["tracestate"] == "a=b"
    assert re.fullmatch(f"00-{TRACE}-[0-9a-f]{{16}}-00", sent[1][0])
    assert sent[2] == [f"00-{fresh['traceId']}-{fresh['spanId']}-01"] and "parentSpanId" not in fresh
    values = {one["key"]: next(iter(one["value"].values())) for one in joined["attributes"]}
    assert values.items() >= {"gen_ai.request.model": MODEL, "gen_ai.usage.input_tokens": "11"}.items()
    assert values["reckon.reasoning"] == "on" and b"integer" not in collector.calls[0].body


def test_without_a_collector_the_header_passes_unchanged(serve, replica):
    backend = replica()
    serve(backend).send(chat(), headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    assert backend.calls[0].headers["traceparent"] == f"00-{TRACE}-{PARENT}-01"


def test_a_collector_that_is_down_costs_spans_and_the_json_log_says_so(serve, replica):
    collector = replica()
    collector.kill()
    router = serve(replica('a "quoted"\nname'), telemetry={"otlp": collector.url, "log": "json"})
    assert router.send(chat()).status == 200
    eventually(lambda: router.metric("reckon_spans_total", result="dropped") == 1)
    lines = [json.loads(line) for line in router.log().splitlines()]
    assert {tuple(line) for line in lines} == {("time", "level", "message")}
    assert any(line["level"] == "warning" and "cannot export traces" in line["message"] for line in lines)
