"""Exit with 0 if the server is ready. Triton's own health endpoints stay green when a worker hangs.

python healthcheck.py [URL]
"""

import sys

import urllib3

url = sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8003"
urllib3.disable_warnings()  # a certificate names the service, not loopback, and no secret is sent
try:
    answer = urllib3.PoolManager(cert_reqs="CERT_NONE").request("GET", f"{url}/v1/ready", retries=False, timeout=25)
except urllib3.exceptions.HTTPError as error:
    sys.exit(str(error))
if answer.status != 200:
    sys.exit(answer.data.decode())
