"""Local git repositories that stand in for GitHub's."""

import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_SETTINGS = ["user.name=test", "user.email=test@example.org", "protocol.file.allow=always"]


def git(folder, *arguments):
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    command = ["git", *settings, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, files=None, copy_of=None):
    """Commit to `main`, making the repository if need be. Returns the commit."""
    if copy_of:
        shutil.copytree(copy_of, folder, ignore=shutil.ignore_patterns("__pycache__"))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=A change")
    return git(folder, "rev-parse", "HEAD")


class GitServer(ThreadingHTTPServer):
    """Serves one repository on loopback, at any path, to a client that gives a login."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _UploadPack)
        self.folder, self.logins = folder, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _UploadPack(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer("advertisement", b"001e# service=git-upload-pack\n0000", "--advertise-refs")

    def do_POST(self):
        self.answer("result", b"")

    def answer(self, kind, start, *flags):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = self.headers.get("Authorization")
        self.server.logins.append(login)
        self.send_response(200 if login else 401)
        self.send_header("WWW-Authenticate", "Basic")
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.end_headers()
        if login:
            command = ["git", "upload-pack", "--stateless-rpc", *flags, self.server.folder]
            done = subprocess.run(command, input=request, capture_output=True, timeout=60)
            self.wfile.write(start + done.stdout)

    def log_message(self, *arguments):
        pass
