"""As much of the Hugging Face Hub's HTTP interface as its client needs for datasets, on loopback."""

import base64
import contextlib
import hashlib
import http.server
import json
import re
import threading
from urllib.parse import unquote, urlsplit

TOKEN = "hf_test"


class Hub:
    def __init__(self):
        self.commits = {}  # Each commit's files, by its hash.
        self.heads = {}
        self.private = set()
        self.large_files = {}
        self.address = None

    def files(self, repo, revision="main"):
        return self.commits[self.heads[repo] if revision == "main" else revision]

    def commit(self, repo, files):
        self.heads[repo] = hashlib.sha1(b"%d" % len(self.commits)).hexdigest()
        self.commits[self.heads[repo]] = files

    def answer(self, method, path, body):
        """Return the status, the content and any headers. A `KeyError` means that there is no such thing."""
        if path == "/api/repos/create":
            asked = json.loads(body)
            if (repo := f"{asked['organization']}/{asked['name']}") not in self.heads:
                self.commit(repo, {".gitattributes": b""})
                if asked.get("private") or asked.get("visibility") == "private":
                    self.private.add(repo)
            return 200, {"url": f"{self.address}/datasets/{repo}"}, {}
        if path == "/api/validate-yaml":
            return 200, {}, {}
        if path.endswith("/info/lfs/objects/batch"):
            objects = json.loads(body)["objects"]
            links = [{"actions": {"upload": {"href": f"{self.address}/lfs/{each['oid']}"}}} for each in objects]
            return 200, {"objects": [each | link for each, link in zip(objects, links, strict=True)]}, {}
        if method == "PUT":
            self.large_files[hashlib.sha256(body).hexdigest()] = body
            return 200, {}, {}
        if not (match := re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?", path)):
            raise KeyError(path)
        return self._answer_for_repo(*match.groups(), body)

    def _answer_for_repo(self, repo, action, revision, name, body):
        files = self.files(repo, revision or "main")
        commit = self.heads[repo] if revision in (None, "main") else revision
        if action == "resolve":
            return 200, files[name], {"X-Repo-Commit": commit, "ETag": f'"{_blob_id(files[name])}"'}
        if action == "tree":
            entries = [
                {"path": each, "size": len(content), "oid": _blob_id(content)} for each, content in files.items()
            ]
            return 200, [entry | {"type": "file"} for entry in entries], {}
        if action == "preupload":
            paths = [each["path"] for each in json.loads(body)["files"]]
            modes = {each: "lfs" if each.endswith((".tar", ".parquet")) else "regular" for each in paths}
            return 200, {"files": [{"path": k, "uploadMode": v, "shouldIgnore": False} for k, v in modes.items()]}, {}
        if action == "commit":
            self.commit(repo, self._changed(dict(files), map(json.loads, body.splitlines())))
            url = f"{self.address}/datasets/{repo}/commit/{self.heads[repo]}"
            return 200, {"commitUrl": url, "commitOid": self.heads[repo]}, {}
        siblings = [{"rfilename": each} for each in files]
        return 200, {"id": repo, "sha": commit, "private": repo in self.private, "siblings": siblings}, {}

    def _changed(self, files, lines):
        for line in lines:
            kind, value = line["key"], line["value"]
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.large_files[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        return files


def _blob_id(content):
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


@contextlib.contextmanager
def serving_hub():
    hub = Hub()

    class Handler(http.server.BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.command == "POST" and self.headers["Authorization"] != f"Bearer {TOKEN}":
                status, content, headers = 401, {"error": "Invalid username or password."}, {}
            else:
                try:
                    status, content, headers = hub.answer(self.command, unquote(urlsplit(self.path).path), body)
                except KeyError:
                    status, content, headers = 404, {"error": "Not found"}, {"X-Error-Code": "RepoNotFound"}
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

        do_GET = do_HEAD = do_POST = do_PUT = respond  # noqa: N815 - The names are the standard library's.

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hub.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield hub
        finally:
            server.shutdown()
