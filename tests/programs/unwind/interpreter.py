"""JSON, regular expressions and imports in equal parts, for as many seconds of CPU time as the argument says."""
import importlib, json, re, sys, time

document = [{"name": f"item {i}", "tags": ["a", {"deep": [i, i / 3]}]} for i in range(300)]
text = json.dumps(document)


def convert():
    json.dumps(json.loads(text), indent=1)


def search():
    re.purge()
    re.findall(r'"(\w+)": "(\w+ \d+)"', text)


def load():
    for name in [name for name in sys.modules if name.startswith("email")]:
        del sys.modules[name]
    importlib.import_module("email.mime.text")


for thirds, work in enumerate([convert, search, load], 1):
    while time.process_time() < float(sys.argv[1]) * thirds / 3:
        work()
