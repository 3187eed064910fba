"""Where the service is, and the key for it, where the caller does not say."""

import os
from pathlib import Path

import httpx
from platformdirs import user_data_path

from fitserve.errors import Unauthorized


def _setting(name: str) -> str | None:
    return os.environ.get(f"FITSERVE_{name}") or None


def default_url() -> str:
    return _setting("URL") or "http://127.0.0.1:8000"


def default_key(url: str) -> str:
    if given := _setting("KEY") or _setting("ADMIN_KEY"):
        return given
    file = Path(_setting("DATA_DIR") or user_data_path("fitserve")).expanduser() / "admin.key"
    # This machine's admin key is never sent to another.
    if httpx.URL(url).host in ("127.0.0.1", "localhost", "::1") and file.exists():
        return file.read_text()
    detail = "Set FITSERVE_KEY, or start a service here with `fitserve serve`."
    raise Unauthorized("key_missing", detail)
