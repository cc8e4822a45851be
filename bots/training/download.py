"""Downloads ConvAI2 from its publisher, ParlAI."""

import hashlib
import shutil
import tarfile
import tempfile
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

from bots.dialogue import BotError

URL = "https://parl.ai/downloads/convai2/convai2_fix_723.tgz"
SHA256 = "d0ae89defe2fd0b0a4221eaa642a457d7d40cef475f54798119c7f3b8dd9361d"


def fetch(out: Path, url: str = URL, sha256: str = SHA256) -> list[Path]:
    """Unpack the archive's files into `out`, once its checksum is right. Files already there are kept."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch, Path(scratch, "archive").open("w+b") as download:
        try:
            with (
                urlopen(url, timeout=60) as response,
                tqdm.wrapattr(response, "read", total=int(response.headers.get("Content-Length", 0))) as body,
            ):
                shutil.copyfileobj(body, download)
        except (OSError, ValueError, HTTPException) as error:
            raise BotError(f"cannot download {url}: {error}") from error
        download.seek(0)
        if (found := hashlib.file_digest(download, "sha256").hexdigest()) != sha256.lower():
            raise BotError(f"{url} has the SHA-256 {found}, not {sha256}; nothing was unpacked")
        download.seek(0)
        unpacked = Path(scratch, "files")
        try:
            with tarfile.open(fileobj=download) as archive:
                archive.extractall(unpacked, filter="data")
        except tarfile.TarError as error:
            raise BotError(f"{url} cannot be unpacked: {str(error).splitlines()[0]}") from error
        files = {out / path.name: path for path in sorted(unpacked.rglob("*")) if path.is_file()}
        for target, path in files.items():
            if not target.exists():
                path.rename(target)
    return list(files)
