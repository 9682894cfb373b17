"""Does ordinary work with the standard library, and prints the five lines that tracemalloc finds most large blocks at."""
import base64
import collections
import io
import json
import os
import pickle
import tracemalloc
import zlib

tracemalloc.start()
text = json.dumps([{"id": number, "name": "visitor" * 20} for number in range(5000)])
encoded = base64.b64encode(text.encode())
stored = zlib.compress(encoded * 3, 0)
pickled = pickle.dumps([text, encoded])
stream = io.StringIO(text)
copy = text.upper() * 7
lines = collections.Counter[str]()
for trace in tracemalloc.take_snapshot().traces:
    if trace.size > 100_000:
        lines[f"{os.path.basename(trace.traceback[0].filename)}:{trace.traceback[0].lineno}"] += trace.size
for line, size in lines.most_common(5):
    print(line, size, flush=True)
os._exit(0)
