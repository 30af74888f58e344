"""A mock of the W&B server on loopback. It keeps each run's history and summary, and no file."""

import gzip
import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.runs = defaultdict(lambda: {"history": [], "summary": "{}"})
        """By id, with all that was ever set of it."""
        self.deleted = set()
        self.got_history = threading.Event()

    def answer(self, query, given):
        name = given.get("name")
        if "upsertBucket" in query:
            if name in self.deleted:
                message = f"run {name} was previously created and deleted; try a new run id"
                return 409, {"errors": [{"message": message}]}
            name = name or given["id"]
            run = self.runs[name]
            run |= {key: value for key, value in given.items() if value is not None}
            project = {"id": "1", "name": run["project"], "entity": {"id": "1", "name": "lab"}}
            bucket = {"id": name, "name": name, "project": project, "sweepName": run.get("sweep")}
            return 200, {"data": {"upsertBucket": {"bucket": bucket}}}
        if "RunResumeStatus" in query:
            run = self.runs.get(name)
            bucket = run and {
                **{"id": name, "name": name, "summaryMetrics": run["summary"], "config": "{}"},
                **{"historyLineCount": len(run["history"]), "eventsLineCount": 0},
                **{"historyTail": json.dumps([*map(json.dumps, run["history"][-1:])])},
                **{"logLineCount": 0, "eventsTail": "[]", "wandbConfig": '{"t": 1}'},
            }
            return 200, {"data": {"model": {"id": "1", "name": "p", "bucket": bucket}}}
        if "createRunFiles" in query:
            url = f"http://127.0.0.1:{self.server_port}/file"
            files = [{"name": each, "uploadUrl": url} for each in given["files"]]
            return 200, {"data": {"createRunFiles": {"uploadHeaders": [], "files": files}}}
        if "createArtifact(" in query:
            artifact = {"id": "1", "state": "COMMITTED", "artifactSequence": {}}
            return 200, {"data": {"createArtifact": {"artifact": artifact}}}
        if "query ArtifactType" in query:
            return 200, {"data": {"project": None}}
        viewer = {"id": "1", "entity": "lab", "username": "me", "flags": "{}"}
        return 200, {"data": {"viewer": viewer} if "viewer" in query else {}}

    def stream(self, name, files):
        if history := files.get("wandb-history.jsonl"):
            self.runs[name]["history"][history["offset"] :] = map(json.loads, history["content"])
            self.got_history.set()
        if summary := files.get("wandb-summary.json"):
            self.runs[name]["summary"] = summary["content"][-1]
        return 200, {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(gzip.decompress(raw) if self.headers["Content-Encoding"] else raw)
        if self.path.endswith("/file_stream"):
            status, reply = self.server.stream(self.path.split("/")[-2], body.get("files", {}))
        else:
            status, reply = self.server.answer(body["query"], body.get("variables") or {})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def mock_wandb(monkeypatch, folder):
    with Server() as server:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("NETRC", str(folder / "no-netrc"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
