"""Fills a test server, and prints its OpenAPI document with examples that succeed there.

Generated requests cannot carry a valid signature or guess a report's id, so without these examples
schemathesis would see only refusals.
"""

import json
import sys
from pathlib import Path
from urllib.request import urlopen

server = sys.argv[1]
recorded = Path(__file__).parents[3] / "report/recorded"
fresh, *known = [path.read_bytes() for path in sorted(recorded.glob("*.json"))]
ids = [json.load(urlopen(f"{server}/api/v1/reports", file))["id"] for file in known]
document = json.load(urlopen(f"{server}/api/v1/openapi.json"))

upload = document["paths"]["/api/v1/reports"]["post"]["requestBody"]["content"]["application/json"]
upload["examples"] = {
    "new": {"value": json.loads(fresh)},
    "repeat": {"value": json.loads(known[0])},
}
for path, operations in document["paths"].items():
    if "{id}" in path:
        operations["get"]["parameters"][0]["examples"] = {id: {"value": id} for id in ids}
json.dump(document, sys.stdout)
