"""OpenTelemetry's eBPF profiler, confined to this PID namespace, beside a receiver that keeps what it sends."""

import http.server
import json
import os
import struct
import subprocess
import threading

from support.profiles import Message
from support.rig import wait_for

from .stopwatch import mount_tracing


class Receiver(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


def read_samples(body):
    """For each sample of an OTLP request: its PID, its time since 1970, and whether its stack is complete."""
    request = Message(body)
    [tables] = request.messages(2)
    is_abort = [b"abort-marker" in attribute for attribute in tables.fields[6]]
    ends_walk = [any(is_abort[index] for index in location.numbers(4)) for location in tables.messages(2)]
    is_complete = [not any(ends_walk[index] for index in stack.numbers(1)) for stack in tables.messages(7)]
    for resource in request.messages(1):
        attributes = {tables.fields[5][pair.number(3)]: pair for pair in resource.messages(1)[0].messages(1)}
        pid = attributes[b"process.pid"].messages(2)[0].number(3)
        for profile in (profile for scope in resource.messages(2) for profile in scope.messages(2)):
            for sample in profile.messages(2):
                for (time_ns,) in struct.iter_unpack("<Q", b"".join(sample.fields[5])):
                    yield pid, time_ns / 1e9, is_complete[sample.number(1)]


class Collector:
    def __init__(self, program, directory, frequency):
        assert os.getppid() == 1, "the profiler would see the whole machine"
        mount_tracing()
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
        self.server.bodies = []
        threading.Thread(target=self.server.serve_forever, args=[1], daemon=True).start()
        profiling = {"samples_per_second": frequency, "reporter_jitter": 0, "send_error_frames": True}
        settings = {
            "receivers": {"profiling": {**profiling, "pid_namespace_translation_mode": "exact"}},
            "exporters": {
                "otlp_http": {"endpoint": f"http://127.0.0.1:{self.server.server_port}", "compression": "none"}
            },
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {"profiles": {"receivers": ["profiling"], "exporters": ["otlp_http"]}},
            },
        }
        config, log = directory / "collector.yaml", directory / "collector.log"
        config.write_text(json.dumps(settings))
        with log.open("w") as file:
            command = [program, "--feature-gates=+service.profilesSupport", "--config", config]
            self.process = subprocess.Popen(command, stderr=file)
        wait_for(lambda: "Everything is ready" in log.read_text() or self.process.poll() is not None, 120)
        assert self.process.poll() is None, log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        self.server.shutdown()
        self.server.server_close()

    def await_report(self):
        n_before = len(self.server.bodies)
        wait_for(lambda: len(self.server.bodies) > n_before)

    def samples(self):
        return [sample for body in self.server.bodies for sample in read_samples(body)]
