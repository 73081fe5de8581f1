"""A timestamp authority on this machine: OpenSSL behind a small HTTP server."""

import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

CONFIG = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256, sha512
ess_cert_id_alg = sha256
[req]
distinguished_name = name
[name]
[root]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
[signer]
extendedKeyUsage = critical, timeStamping
keyUsage = critical, digitalSignature
"""


def openssl(folder, *arguments):
    return subprocess.run(["openssl", *map(str, arguments)], cwd=folder, check=True, capture_output=True).stdout


def make_certificates(folder):
    """Write root.pem, and the signer that it vouches for."""
    folder.mkdir(exist_ok=True)
    (folder / "config").write_text(CONFIG)
    for name, issuer in (("root", []), ("signer", ["-CA", "root.pem", "-CAkey", "root.key"])):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        openssl(
            folder,
            *f"req -x509 -config config -extensions {name} -subj /CN={name} {key} -out {name}.pem".split(),
            *issuer,
        )
    return folder / "root.pem"


@contextmanager
def authority(folder):
    """Yield the URL of an authority that signs with the folder's certificates. Any other path there refuses."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            (folder / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            works = self.path == "/"
            self.wfile.write(
                openssl(folder, "ts", "-reply", "-config", "config", "-queryfile", "query") if works else b"no"
            )

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
