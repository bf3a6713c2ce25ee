"""busy.py SECONDS: typical work for an interpreter."""

import json
import re
import sys
import time


def nest(depth):
    return sorted(map(nest, [depth - 1] * 2), key=str) if depth else re.sub(r"\d+", "n", str(time.time()))


end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    json.loads(json.dumps(nest(6)))
