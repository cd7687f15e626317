"""Draw the keys and passwords of a compose deployment, once. Each service gets a folder of only its own."""

import argparse
import os
import secrets
from pathlib import Path


def keep(path: Path, content: str) -> str:
    """What the file holds, which is `content` only if there was none."""
    if not path.exists():
        put(path, content)
    return path.read_text().strip()


def put(path: Path, content: str) -> None:
    """Readable by all, since each service has another user, and only that service mounts the folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with (draft := path.with_name(".draft")).open("w") as file:
        print(content, file=file, flush=True)
        os.fsync(file.fileno())
    draft.chmod(0o644)
    draft.replace(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--postgres", required=True, metavar="HOST:PORT")
    parser.add_argument("--redis", required=True, metavar="HOST:PORT")
    options = parser.parse_args()
    imcat, postgres, redis = (options.folder / name for name in ("imcat", "postgres", "redis"))
    for key in ("imcat_api_key", "imcat_read_key"):
        keep(imcat / key, secrets.token_hex(24))
    password = keep(postgres / "password", secrets.token_hex(24))
    put(imcat / "imcat_database_url", f"postgresql://imcat:{password}@{options.postgres}/imcat")
    password = keep(redis / "password", secrets.token_hex(24))
    put(redis / "redis.conf", f"requirepass {password}")
    put(imcat / "imcat_redis_url", f"redis://:{password}@{options.redis}")
