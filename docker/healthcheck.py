"""Exit with 0 if the server screens an image. Triton's own health endpoints stay green when a worker hangs.

python healthcheck.py [HOST:PORT]
"""

import sys

from artunmasked_client import ArtUnmaskedError, BusyError, Client

# One grey pixel. It passes through every step, and is too plain to be searched for.
GIF = b"GIF89a\1\0\1\0\x80\0\0\x80\x80\x80\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"

try:
    with Client(*sys.argv[1:2], timeout=25, retries=0) as client:
        client.screen(GIF)
except BusyError:
    print("overloaded, but answering")
except ArtUnmaskedError as error:
    sys.exit(str(error))
