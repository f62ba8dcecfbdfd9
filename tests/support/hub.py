"""A stand-in for Hugging Face on loopback. A commit is a folder in the working directory."""

import hashlib
import http.server
import threading
from pathlib import Path

import torch

from forgetscope.data.backbones import names


class Hub(http.server.ThreadingHTTPServer):
    """Serves each commit's files as Hugging Face does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubsAnswer)
        self.commits, self.address = [], f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def publish(self):
        import timm

        torch.manual_seed(len(self.commits))
        self.commits.append(str(len(self.commits) + 1) * 40)
        model = timm.create_model("test_resnet", pretrained_cfg_overlay={"input_size": (3, 32, 32)})
        timm.models._hub.save_for_hf(model, Path(self.commits[-1]), safe_serialization=True)
        names.latest_revision.cache_clear()
        return self.commits[-1]


class HubsAnswer(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        *_, revision, name = self.path.split("/")
        commit = self.server.commits[-1] if revision == "main" else revision
        path = Path(commit, name)
        content = path.read_bytes() if path.is_file() else b""
        self.send_response(200 if content else 404)
        if not content:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
