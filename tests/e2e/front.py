"""A real Envoy on loopback, with the shipped configuration."""

import json
import subprocess
import sys
from pathlib import Path

import yaml
from harness import ROOT, Client, eventually


def address(port):
    return {"socket_address": {"address": "127.0.0.1", "port_value": port}}


class Settings:
    """deploy/envoy.yaml, with names for the parts that tests change."""

    def __init__(self, *reckon_ports, mode="duplex"):
        self.whole = yaml.safe_load((ROOT / "deploy/envoy.yaml").read_text())
        self.listener = self.whole["static_resources"]["listeners"][0]
        self.replicas, self.reckon = self.whole["static_resources"]["clusters"]
        manager = self.listener["filter_chains"][0]["filters"][0]["typed_config"]
        self.filters = manager["http_filters"]
        self.processor = self.filters[0]["typed_config"]
        self.route = manager["route_config"]["virtual_hosts"][0]["routes"][0]
        self.listener["address"] = address(0)
        self.reckon["type"] = "STATIC"
        self.reckon["load_assignment"]["endpoints"] = self.endpoints(reckon_ports)
        if mode == "buffered":
            self.use_modes("BUFFERED", "STREAMED")
            self.listener["per_connection_buffer_limit_bytes"] = 64 << 20

    @staticmethod
    def endpoints(ports):
        return [{"lb_endpoints": [{"endpoint": {"address": address(port)}} for port in ports]}]

    def use_modes(self, request, response):
        self.processor["processing_mode"] |= {"request_body_mode": request, "response_body_mode": response}

    def add_lua(self, place, code):
        kind = "type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua"
        source = {"inline_string": f"function envoy_on_request(request) {code} end"}
        self.filters.insert(place, {"name": "lua", "typed_config": {"@type": kind, "default_source_code": source}})


class Envoy(Client):
    def __init__(self, folder, settings):
        config, admin, log = folder / "envoy.json", folder / "envoy-admin", folder / "envoy.log"
        config.write_text(json.dumps({**settings.whole, "admin": {"address": address(0)}}))
        command = [Path(sys.executable).parent / "envoy", "-c", config, "--admin-address-path", admin]
        with log.open("w") as output:
            self.process = subprocess.Popen([*command, "--concurrency", "1", "--disable-hot-restart"], stderr=output)
        eventually(lambda: "starting main dispatch" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()[-2000:]
        self.admin_port = int(admin.read_text().rsplit(":", 1)[1])
        eventually(lambda: self.admin("/ready").status == 200)
        self.port = int(self.admin("/listeners").body.rsplit(b":", 1)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def healthy(self):
        return int(self.admin("/stats?filter=cluster.reckon.membership_healthy").body.split()[1])

    def stop(self):
        self.process.kill()
        self.process.wait()
