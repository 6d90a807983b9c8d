"""A W&B service on loopback: as much of its protocol as the real client needs for our calls."""

import gzip
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "0123456789" * 4
DEFAULT_ENTITY = "ada"


@dataclass
class StoredRun:
    fields: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    summary: dict = field(default_factory=dict)
    exit_code: int | None = None

    @property
    def config(self):
        return {name: entry["value"] for name, entry in json.loads(self.fields["config"]).items()}

    def take(self, body):
        lines = {name: map(json.loads, chunk["content"]) for name, chunk in body.get("files", {}).items()}
        self.history += lines.get("wandb-history.jsonl", [])
        *_, self.summary = self.summary, *lines.get("wandb-summary.json", [])
        if body.get("complete"):
            self.exit_code = body["exitcode"]


@dataclass(frozen=True)
class Request:
    operation: str
    """A GraphQL operation's name, `file_stream` or `upload`."""
    body: dict
    path: str


class StandIn(ThreadingHTTPServer):
    """Stricter than the service in one way: it appends history whatever its offset, so a repeat shows."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.projects = {}
        self.views = []
        self.requests = []
        self.most_open = 0
        self.interfere = lambda request: None
        """May block, or return the HTTP status with which to refuse the request."""
        self.closing = threading.Event()
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients that are killed in mid-request are part of the tests."""

    def runs(self, project, entity=DEFAULT_ENTITY):
        return self.projects.get((entity, project), {})

    def received(self, operation):
        return [request.body for request in self.requests if request.operation == operation]

    def streamed_run(self, request):
        entity, project, name = request.path.split("/")[2:5]
        return self.runs(project, entity)[name]

    def answer(self, request):
        if request.operation == "file_stream":
            self.streamed_run(request).take(request.body)
            return {}
        answers = {
            "Viewer": self._viewer,
            "GetDefaultEntity": self._viewer,
            "RunResumeStatus": self._resume_status,
            "UpsertBucket": self._upsert_run,
            "CreateRunFiles": self._offer_uploads,
            "Runs": self._list_runs,
            "View": self._find_view,
            "UpsertView2": self._upsert_view,
        }
        return {"data": answers.get(request.operation, lambda _: {})(request.body.get("variables"))}

    def _viewer(self, _):
        user = {"id": "1", "entity": DEFAULT_ENTITY, "username": DEFAULT_ENTITY}
        return {"viewer": user | {"flags": '{"code_saving_enabled": true}', "teams": {"edges": []}}}

    def _resume_status(self, given):
        run = self.runs(given["project"], given.get("entity") or DEFAULT_ENTITY).get(given["name"])
        if run is None:
            return {"model": None}
        bucket = {
            "name": given["name"],
            "config": run.fields["config"],
            "tags": run.fields.get("tags"),
            "summaryMetrics": json.dumps(run.summary),
            "historyLineCount": len(run.history),
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "wandbConfig": '{"t": 1}',
        }
        return {"model": {"bucket": bucket}}

    def _upsert_run(self, given):
        entity, project, name = given.get("entity") or DEFAULT_ENTITY, given["project"], given["name"]
        runs = self.projects.setdefault((entity, project), {})
        run = runs.setdefault(name, StoredRun())
        run.fields |= {key: value for key, value in given.items() if value is not None}
        self.most_open = max(self.most_open, sum(each.exit_code is None for each in runs.values()))
        bucket = {"id": name, "name": name, "project": {"name": project, "entity": {"name": entity}}}
        return {"upsertBucket": {"bucket": bucket | {"historyLineCount": len(run.history)}}}

    def _offer_uploads(self, given):
        files = [{"name": name, "uploadUrl": f"{self.url}/{name}"} for name in given["files"]]
        return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}

    def _list_runs(self, given):
        if (given["entity"], given["project"]) not in self.projects:
            return {"project": None}
        edges = [
            {
                "node": {
                    "name": name,
                    "config": run.fields["config"],
                    "summaryMetrics": json.dumps(run.summary),
                }
            }
            for name, run in self.runs(given["project"], given["entity"]).items()
            if run.fields["groupName"] == json.loads(given["filters"])["group"]
        ]
        start = int(given.get("cursor") or 0)
        end = start + given["perPage"]
        page = {
            "edges": [edge | {"cursor": str(at)} for at, edge in enumerate(edges[start:end], start + 1)],
            "pageInfo": {"hasNextPage": end < len(edges), "endCursor": str(end)},
        }
        return {"project": {"runCount": len(edges), "runs": page}}

    def _find_view(self, given):
        wanted = (given["entityName"], given["name"], given["viewName"])
        found = [
            view for view in self.views if (view["entityName"], view["projectName"], view["name"]) == wanted
        ]
        return {"project": {"allViews": {"edges": [{"node": view} for view in found]}}}

    def _upsert_view(self, given):
        if "id" not in given:
            given["id"] = str(len(self.views))
            self.views.append({})
        self.views[int(given["id"])] = given
        return {"upsertView": {"view": given}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(gzip.decompress(content) if self.headers["Content-Encoding"] == "gzip" else content)
        named = re.search(r"(?:query|mutation) (\w+)", body.get("query", ""))
        request = Request(named[1] if named else self.path.rpartition("/")[2], body, self.path)
        self.server.requests.append(request)
        status = self.server.interfere(request)
        with self.server.lock:
            answer = json.dumps({"error": "refused"} if status else self.server.answer(request))
        self._reply(status or 200, answer)

    def do_PUT(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(Request("upload", {self.path[1:]: content.decode()}, self.path))
        self._reply(200, "")

    def _reply(self, status, answer):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        pass
