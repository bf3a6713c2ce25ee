"""`profctl serve`, beside a rig's daemon."""

import contextlib
import http.client
import re
import subprocess
import types

from .programs import PROFCTL, run
from .rig import read_profile, serials


class Gateway(contextlib.AbstractContextManager):
    def __init__(self, rig, *options, listen="127.0.0.1:0", before=()):
        self.rig, self.token_file = rig, rig.directory / "token"
        command = [
            *before,
            PROFCTL,
            "serve",
            "--socket",
            rig.socket,
            "--token-file",
            self.token_file,
            "--listen",
            listen,
            *options,
        ]
        self.process = subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True)
        line = self.process.stderr.readline()
        assert "serving at" in line, line
        self.address = re.search(r"//(\S+),", line)[1]
        self.link = self.process.stderr.readline().split()[-1]
        self.token = self.token_file.read_text(encoding="utf-8-sig").strip()

    def __exit__(self, *error):
        self.process.terminate()
        assert self.process.communicate(timeout=30) == (None, "") and self.process.returncode == 0

    def get(self, path, headers=None, context=None):
        secure = context and http.client.HTTPSConnection(self.address, context=context)
        with contextlib.closing(secure or http.client.HTTPConnection(self.address, timeout=120)) as connection:
            connection.request(
                "GET", path, headers={"Authorization": f"Bearer {self.token}"} if headers is None else headers
            )
            response = connection.getresponse()
            return types.SimpleNamespace(status=response.status, headers=response.headers, body=response.read())

    def profile(self, path):
        reply = self.get(f"/debug/pprof/{path}")
        assert (reply.status, reply.headers["Content-Type"]) == (200, "application/octet-stream"), reply.body
        file = self.rig.directory / f"{next(serials)}.pb.gz"
        file.write_bytes(reply.body)
        return read_profile(file)


def certify(directory, name, *addresses, authority="ca"):
    """A key and its certificate. The authority is made first if there is none."""
    common = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    if not (directory / f"{authority}.pem").exists():
        run(
            *common,
            "-subj",
            f"/CN={authority}",
            "-keyout",
            f"{authority}.key",
            "-out",
            f"{authority}.pem",
            cwd=directory,
        )
    names = ["-addext", "subjectAltName=" + ",".join(f"IP:{address}" for address in addresses)] if addresses else []
    signed = ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key", "-addext", "basicConstraints=CA:false"]
    run(
        *common, *signed, *names, "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", cwd=directory
    )
    return directory / f"{name}.pem", directory / f"{name}.key"
