"""Files on the Hugging Face Hub, named as `hf://owner/repo[@revision]/file`."""

import re
import urllib.parse
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gofish_env import GoFishError
from gofish_env.errors import brief, missing_extra

PREFIX = "hf://"
_NAME = re.compile(r"hf://([^/@]+/[^/@]+)(?:@(refs/pr/\d+|[^/]+))?/(.+)")


class Download(NamedTuple):
    """This is a file that has been fetched from the hub."""

    repo: str
    commit: str
    file: str
    path: Path
    """This is its place in the hub's cache."""

    @property
    def name(self) -> str:
        """This name holds the commit, and so means these very bytes."""
        return f"{PREFIX}{self.repo}@{self.commit}/{self.file}"

    def neighbour(self, file: str) -> Path:
        """Download a file from the same folder of the same commit."""
        if PurePosixPath(file).name != file:
            raise GoFishError(f"it names {brief(file)}, and only a file beside it may be read")
        return _download(self.repo, self.commit, str(PurePosixPath(self.file).with_name(file))).path


def download(name: str) -> Download:
    """Fetch a file, from the cache if it is there. Raises `GoFishError` if it cannot be had."""
    if not (found := _NAME.fullmatch(name)):
        raise GoFishError("name a file on the hub as hf://owner/repo/file")
    return _download(found[1], urllib.parse.unquote(found[2] or "main"), found[3])


def _download(repo: str, revision: str, file: str) -> Download:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise missing_extra("Loading an agent from the Hugging Face Hub", "hub") from None

    if any(part in ("", ".", "..") for part in file.split("/")):
        raise GoFishError(f"{brief(file)} is not the path of a file in a repository")
    try:
        path = Path(hf_hub_download(repo, file, revision=revision))
    except Exception as error:  # its own errors, and those of whichever HTTP library it uses
        cause = "".join(filter(str.isprintable, " ".join(str(error).split())))
        raise GoFishError(f"cannot download {file}: {cause[:400]}") from None
    # The cache keeps a file at snapshots/COMMIT/FILE.
    return Download(repo, path.parents[file.count("/")].name, file, path)
