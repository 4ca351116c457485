"""`hf://` names, through huggingface_hub itself, against a stand-in for the hub on the loopback."""

import hashlib
import http.server
import re
import sys
import threading
import zipfile

import pytest

from gofish_agents import evaluate, load
from gofish_agents.loading import pinned
from gofish_env import GoFishError
from tests.onnx_samples import written
from tests.variants import DATA

FORMATS = DATA / "formats"
OLD, NEW = "a" * 40, "b" * 40
COMMITS = {"main": NEW, "v1": OLD, OLD: OLD, NEW: NEW}


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves `/me/fish/resolve/REVISION/FILE` from the server's `files`."""

    def do_HEAD(self):
        found = re.fullmatch("/me/fish/resolve/([^/]+)/(.+)", self.path)
        commit = found and COMMITS.get(found[1])
        contents = self.server.files.get((commit, found and found[2]))
        self.send_response(404 if contents is None else 200)
        if contents is None:
            self.send_header("X-Error-Code", "EntryNotFound" if found else "RepoNotFound")
        else:
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(contents).hexdigest())
        self.send_header("Content-Length", len(contents or b""))
        self.end_headers()
        return contents or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def with_another_policy_class(path):
    with zipfile.ZipFile(FORMATS / "sb3-shared-v1.zip") as ours, zipfile.ZipFile(path, "w") as new:
        for name in ours.namelist():
            new.writestr(name, ours.read(name).replace(b'"gofish_train.policies"', b'"theirs"'))
    return path


def forget_the_library(patch):
    """It reads its environment variables when it is imported."""
    for name in [name for name in sys.modules if name.startswith("huggingface_hub")]:
        patch.delitem(sys.modules, name)


@pytest.fixture(scope="module", autouse=True)
def hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    written(folder / "a.onnx", about={"rules": {}}, save_as_external_data=True, location="a.data")
    files = {
        (OLD, "policy.safetensors"): FORMATS / "policy-flat-v1.safetensors",
        (NEW, "policy.safetensors"): FORMATS / "policy-shared-v1.safetensors",
        (NEW, "onnx/a.onnx"): folder / "a.onnx",
        (NEW, "onnx/a.data"): folder / "a.data",
        (NEW, "dqn.zip"): FORMATS / "sb3-masked-dqn-v1.zip",
        (NEW, "pickled.zip"): with_another_policy_class(folder / "pickled.zip"),
        (NEW, "module.safetensors"): FORMATS / "module-v2/policy.safetensors",
    }
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        server.files = {key: path.read_bytes() for key, path in files.items()}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("HF_HOME", str(folder))
        patch.setenv("HF_HUB_CACHE", str(folder / "cache"))
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        patch.setenv("no_proxy", "127.0.0.1")
        for name in ("HF_TOKEN", "HF_HUB_OFFLINE", "HUGGINGFACE_CO_STAGING"):
            patch.delenv(name, raising=False)
        forget_the_library(patch)
        yield {file: path for (commit, file), path in files.items() if commit == NEW}
        server.shutdown()
        for name in [name for name in sys.modules if name.startswith("huggingface_hub")]:
            del sys.modules[name]


@pytest.mark.parametrize("file", ["policy.safetensors", "onnx/a.onnx", "dqn.zip"])
def test_a_file_plays_as_its_copy_does_and_results_record_its_commit(hub, file):
    ours = evaluate(f"hf://me/fish/{file}:sample=true", "random", games=12)
    copy = evaluate(f"{hub[file]}:sample=true", "random", games=12)
    assert (ours.rules, ours.mean_books) == (copy.rules, copy.mean_books)
    assert ours.agent == f"hf://me/fish@{NEW}/{file}:sample=true"
    assert ours.agent == pinned(f"hf://me/fish/{file}:sample=true") == load(ours.agent).name


def test_a_revision_chooses_the_file():
    agent = load("hf://me/fish@v1/policy.safetensors")
    assert (agent.name, agent.network.kind) == (f"hf://me/fish@{OLD}/policy.safetensors", "flat-v0")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hf://me/fish", "as hf://owner/repo/file"),
        ("hf://me/fish/missing.onnx", "cannot download missing.onnx: .*Not Found"),
        ("hf://me/other/a.onnx", "cannot download a.onnx: .*Repository Not Found"),
        ("hf://me/fish/onnx/../dqn.zip", "not the path of a file"),
        ("hf://me/fish/pickled.zip", "not a standard MLP"),
        ("hf://me/fish/module.safetensors", "plays from its source"),
        ("hf://me/fish/pickled.zip:trust=true", "no code runs from the hub"),
        ("hf://me/fish/bot.py:Bot", "no code runs from the hub"),
    ],
)
def test_a_bad_name_or_a_file_that_needs_code_is_refused(name, cause):
    with pytest.raises(GoFishError, match=f"^hf://me/.*{cause}"):
        load(name)


def test_without_the_library_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(GoFishError, match="'hub' extra"):
        load("hf://me/fish/policy.safetensors")
