"""Chat under load, beside oTree: one web process on SQLite, and the load on loopback from this one.

python -m benchmarks.chat [flat_out] [crowd] [bots] [arrivals]
"""

import asyncio
import gc
import json
import sys

from benchmarks.deployment import serving, throwaway_home

results = {}
gc.disable()  # a pause in the load generator would be charged to the server
with throwaway_home():
    for name in sys.argv[1:] or ["flat_out", "crowd", "bots", "arrivals"]:
        with serving() as site:
            from benchmarks.chat import loads

            results[name] = asyncio.run(getattr(loads, name)(site))
        print(name, results[name], file=sys.stderr)
        gc.collect()
print(json.dumps({**results, "ratio": results.get("flat_out", {}).get("ratio")}))
