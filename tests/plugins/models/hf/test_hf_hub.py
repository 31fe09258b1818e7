"""Revisions and offline loading, against a hub on loopback."""

import hashlib
import json
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from support.builders import SMALL, activations, save_tiny_model, stimuli_of

import harness
from harness import InputError
from harness.api import Model

OLD, NEW = "a" * 40, "b" * 40
MODEL = {"use": "hf", "checkpoint": "lab/tiny", "layers": [3]}


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch, serve):
    """Serves two commits of `lab/tiny`. Gives its branches, their folders, and what was asked."""
    save_tiny_model("gpt2", tmp_path / "newer", seed=1)
    folders = {OLD: Path(tiny()), NEW: tmp_path / "newer"}
    branches, asked = {"main": NEW, "step512": OLD}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            parts = self.path.split("?")[0].removeprefix("/api/models").split("/")
            kind, revision, name = [*parts[3:], "", "", ""][:3]
            commit = branches.get(revision, revision)
            if commit not in folders:
                return self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
            files = {file.name: file.read_bytes() for file in folders[commit].iterdir()}
            tags = {each: hashlib.sha1(content).hexdigest() for each, content in files.items()}
            if kind == "resolve":
                return self.answer(200, files[name], {"X-Repo-Commit": commit, "ETag": tags[name]})
            tree = [
                {"type": "file", "path": each, "size": len(files[each]), "oid": tags[each]}
                for each in files
            ]
            info = {"id": "lab/tiny", "sha": commit, "siblings": [{"rfilename": f} for f in files]}
            return self.answer(200, json.dumps(tree if kind == "tree" else info).encode(), {})

        do_HEAD = do_GET

        def answer(self, status, body, headers):
            self.send_response(status)
            for header in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def log_message(self, *_):
            pass

    url = serve(Handler)
    local = {"endpoint": url, "cache_dir": tmp_path / "hub", "token": False}
    download = partial(huggingface_hub.snapshot_download, **local)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", url)
    files = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    return branches, folders, asked


def test_a_revision_gives_its_own_weights_and_key(hub):
    branches, folders, _ = hub
    stimuli, keys = stimuli_of(["A boy hid."]), []
    for revision, commit in ((None, NEW), ("step512", OLD), (OLD, OLD)):
        model = Model.model_validate({"use": "hf", "checkpoint": "lab/tiny", "revision": revision})
        expected = activations({"use": "hf", "checkpoint": str(folders[commit])}, stimuli)
        np.testing.assert_array_equal(activations(model, stimuli)["3"], expected["3"])
        assert model.provenance()["commit"] == commit
        keys.append(model.fingerprint())
    assert keys[0] != keys[1] == keys[2]
    branches["main"] = OLD
    assert Model.model_validate({"use": "hf", "checkpoint": "lab/tiny"}).fingerprint() == keys[1]


def test_an_unknown_revision_or_one_of_a_folder_is_refused(hub, run, tiny):
    with pytest.raises(InputError, match="Cannot get 'lab/tiny' at revision 'step9'"):
        run([MODEL | {"revision": "step9"}], [SMALL])
    with pytest.raises(InputError, match="is a folder, which has no `revision`"):
        run([MODEL | {"checkpoint": tiny(), "revision": "main"}], [SMALL])


def test_what_was_fetched_runs_offline_and_the_rest_says_to_fetch(
    hub, run, command, suite_file, monkeypatch
):
    *_, asked = hub
    models = [MODEL | {"revision": "step512"}, MODEL | {"name": "fresh", "init": "untrained"}]
    assert command("fetch", suite_file(models, [SMALL]))[0] == 0
    weights = {path for path in asked if path.endswith("model.safetensors")}
    assert weights == {f"/lab/tiny/resolve/{OLD}/model.safetensors"}

    asked.clear()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    results = run(models, [SMALL])
    assert [cell.record.provenance["commit"] for cell in results.cells] == [OLD, NEW]
    with pytest.raises(InputError, match="harness fetch"):
        run([MODEL | {"checkpoint": "lab/other"}], [SMALL])
    # Weights are asked for only when a cell needs them, since cached activations do not.
    suite = {"models": [MODEL | {"revision": "main"}], "benchmarks": [SMALL]}
    [cell] = harness.run(suite, out="unfetched", progress=False).failed
    assert "harness fetch" in cell.record.error
    assert asked == []
