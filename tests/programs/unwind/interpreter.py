"""JSON, regular expressions and imports, for as many seconds of CPU time as the argument says."""
import importlib, json, re, sys, time

document = [{"name": f"item {i}", "tags": ["a", {"deep": [i, i / 3]}]} for i in range(300)]
while time.process_time() < float(sys.argv[1]):
    text = json.dumps(json.loads(json.dumps(document)), indent=1)
    re.purge()
    re.findall(r'"(\w+)": "(\w+ \d+)"', text)
    for name in [name for name in sys.modules if name.startswith("email")]:
        del sys.modules[name]
    importlib.import_module("email.mime.text")
