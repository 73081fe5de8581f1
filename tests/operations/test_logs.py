import json
import subprocess
import sys

FLOOD = """
import logging
from artunmasked.serving.logs import log_as_json
log_as_json("info")
for _ in range(15_000):
    logging.getLogger("artunmasked.test").info("two\\nlines \\ud800", extra={"request_id": "a"})
print("done", flush=True)
"""


def test_a_log_that_nobody_reads_holds_nothing_up():
    with subprocess.Popen([sys.executable, "-c", FLOOD], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"done\n"
        record = json.loads(process.stderr.readline())
        process.kill()
    assert (record["level"], record["message"], record["request_id"]) == ("INFO", "two\nlines \ud800", "a")
