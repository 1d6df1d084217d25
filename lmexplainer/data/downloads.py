"""The official files: found in the data folder, or downloaded and checked."""

from dataclasses import dataclass
from pathlib import Path

import pooch
import requests

from ..progress import progress
from ..storage import cache_dir, data_dir, file_sha256, is_writable, locked, replacing


@dataclass(frozen=True)
class Download:
    folder: str
    url: str
    sha256: str | None  # None where the address names a commit, which pins the contents

    def find(self) -> Path | None:
        """Where the file is, if this machine has it."""
        return next((path for path in self._places() if path.exists()), None)

    def fetch(self) -> Path:
        """The file's path, after downloading it if need be."""
        if path := self.find():
            if self.sha256 and file_sha256(path) != self.sha256:
                raise ValueError(f"{path} is cut off or altered. Delete it, or replace it with {self.url}")
            return path

        home, spare = self._places()
        target = home if is_writable(home.parent) else spare
        with locked(target):
            if not target.exists():  # another process may have fetched it while we waited
                with replacing(target) as partial:  # it gets its name only when it is whole and right
                    if problem := self._download(partial):
                        remedy = f"Try again, or put the file at {home} (set by LMEXPLAINER_DATA)."
                        raise FileNotFoundError(f"Could not download {self.url} ({problem}). {remedy}")
        return target

    def _download(self, path: Path) -> str | None:
        """Write the file to `path`, and say what went wrong, if anything did."""
        with progress(total=1, desc=self.url.rsplit("/", 1)[1], unit="B", unit_scale=True) as bar:
            try:
                pooch.HTTPDownloader(progressbar=bar, timeout=60, chunk_size=1 << 16)(self.url, path, None)
            except requests.HTTPError as error:
                return f"HTTP {error.response.status_code} {error.response.reason}"
            except requests.RequestException as error:
                return type(error).__name__
        with path.open("rb") as file:
            if file.read(1000).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                return "a web page came instead, perhaps a proxy's or a network's sign-in page"
        if self.sha256 and file_sha256(path) != self.sha256:
            return "its checksum is wrong"
        return None

    def _places(self) -> tuple[Path, Path]:
        """In the data folder, and in the cache for when that is read-only."""
        name = Path(self.folder, self.url.rsplit("/", 1)[1])
        return data_dir() / name, cache_dir() / "downloads" / name


_CSQA = "https://s3.amazonaws.com/commensenseqa"  # so spelled
CSQA_TRAIN = Download(
    "csqa",
    f"{_CSQA}/train_rand_split.jsonl",
    "58ffa3c8472410e24b8c43f423d89c8a003d8284698a6ed7874355dedd09a2fb",
)
CSQA_DEV = Download(
    "csqa",
    f"{_CSQA}/dev_rand_split.jsonl",
    "3210497fdaae614ac085d9eb873dd7f4d49b6f965a93adadc803e1229fd8a02a",
)
CSQA_IN_HOUSE_IDS = Download(
    "csqa",
    "https://raw.githubusercontent.com/michiyasunaga/qagnn/53eb88998e3365b19239a77ba4038042ca0a449a"
    "/data/csqa/inhouse_split_qids.txt",
    "bc24a08c60927c72510e2f046929178b6baf9f9b26b3ac103b63bcff8f4d1d6b",
)
OBQA = Download(
    "obqa",
    "https://s3-us-west-2.amazonaws.com/ai2-website/data/OpenBookQA-V1-Sep2018.zip",
    "82368cf05df2e3b309c17d162e10b888b4d768fad6e171e0a041954c8553be46",
)
CONCEPTNET = Download(
    "conceptnet",
    "https://s3.amazonaws.com/conceptnet/downloads/2019/edges/conceptnet-assertions-5.7.0.csv.gz",
    "accd65fe94038584295574ddc26e1500c1919c8c4532bf771811cafd0948af7e",
)
