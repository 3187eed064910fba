"""Every setting, each read from `FITSERVE_<NAME>`."""

import base64
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import ByteSize, Field, SecretStr, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

_MIB = 2**20
_LEAST_SECRET_BYTES = 24


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FITSERVE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(default_factory=lambda: user_data_path("fitserve"))
    database_url: SecretStr | None = None
    database_timeout_seconds: float = Field(30, ge=1)
    admin_key: SecretStr | None = Field(None, min_length=24)
    cors_origins: Annotated[list[str], NoDecode] = []
    text_encoders: Annotated[list[str], NoDecode] = [
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/all-MiniLM-L12-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ]
    pretrained_bases: Annotated[list[str], NoDecode] = [
        "timm/resnet18.a1_in1k",
        "timm/resnet50.a1_in1k",
    ]
    external_roots: Annotated[list[str], NoDecode] = []
    dask_scheduler: str | None = None
    log_predictions: bool = False
    drain_seconds: float = Field(0, ge=0, le=600)
    keep_versions: int | None = Field(None, ge=1)
    keep_jobs_days: float | None = Field(None, gt=0, le=100_000)
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None

    max_upload_size: ByteSize = ByteSize(4096 * _MIB)
    max_decompressed_size: ByteSize = ByteSize(16_384 * _MIB)
    max_expansion: int = Field(500, ge=1)
    max_body_size: ByteSize = ByteSize(128 * _MIB)
    max_columns: int = Field(10_000, ge=1)
    max_archive_members: int = Field(500_000, ge=1)
    max_image_pixels: int = Field(64_000_000, ge=1, le=89_000_000)
    max_audio_seconds: float = Field(600, ge=1, le=3_600)
    max_predict_rows: int = Field(10_000, ge=1)
    max_queued_jobs: int = Field(1_000, ge=1)
    max_model_weights: int = Field(50_000_000, ge=1)
    token_feedback_per_minute: int = Field(120, ge=1)
    model_cache_size: ByteSize = ByteSize(2048 * _MIB)
    log_buffer_size: ByteSize = ByteSize(128 * _MIB)
    parse_memory: ByteSize = ByteSize(1024 * _MIB)
    parse_timeout_seconds: float = Field(120, gt=0, le=86_400)
    client_timeout_seconds: float = Field(30, gt=0)

    worker_slots: int = Field(2, ge=1)
    job_threads: int = Field(default_factory=lambda: os.process_cpu_count() or 1, ge=1)
    job_memory: ByteSize | None = None
    job_timeout_seconds: float = Field(6 * 3600, gt=0)
    job_attempts: int = Field(5, ge=1)
    worker_expiry_seconds: float = Field(10, ge=1)

    @field_validator(
        "cors_origins", "text_encoders", "pretrained_bases", "external_roots", mode="before"
    )
    @classmethod
    def _split_list(cls, value: object) -> object:
        if isinstance(value, str):
            return [entry.strip().rstrip("/") for entry in value.split(",") if entry.strip("/ ")]
        return value

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @field_validator("webhook_url")
    @classmethod
    def _can_be_posted_to(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        import httpx  # It takes time to import, and is what must understand the URL.

        with suppress(httpx.InvalidURL, ValueError):
            parts = httpx.URL(text := url.get_secret_value())
            is_whole = parts.host and " " not in text and 0 < (parts.port or 80) < 2**16
            if parts.scheme in ("http", "https") and is_whole:
                return url
        raise PydanticCustomError("url", "Give an http:// or https:// URL, without spaces")

    @field_validator("webhook_secret")
    @classmethod
    def _can_sign(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        # A URL that was refused is absent from the data.
        if secret is None and info.data.get("webhook_url") is None:
            return None
        if secret is not None and info.data.get("webhook_url", "refused") is None:
            raise PydanticCustomError("pair", "Set FITSERVE_WEBHOOK_URL too, or neither")
        encoded = secret.get_secret_value().removeprefix("whsec_").rstrip("=") if secret else ""
        with suppress(ValueError):
            key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
            if len(key) >= _LEAST_SECRET_BYTES:
                return secret
        raise PydanticCustomError(
            "secret",
            "A webhook needs a secret of `whsec_` and at least 24 random bytes in base64. "
            "Make one with `echo whsec_$(openssl rand -base64 32)`",
        )

    def unpacked_limit(self, packed_bytes: int) -> tuple[int, str]:
        """What so many bytes of an upload may unpack to, and the setting that says so."""
        by_ratio = (1024 * _MIB + self.max_expansion * packed_bytes, "MAX_EXPANSION")
        return min(by_ratio, (self.max_decompressed_size, "MAX_DECOMPRESSED_SIZE"))

    @property
    def allowed_networks(self) -> dict[Literal["text", "image"], list[str]]:
        """An empty variable counts as unset, so `none` is the way to allow none."""
        text, image = (
            [x for x in names if x != "none"]
            for names in (self.text_encoders, self.pretrained_bases)
        )
        return {"text": text, "image": image}

    @property
    def admin_key_file(self) -> Path:
        return self.data_dir / "admin.key"

    @property
    def scratch_dir(self) -> Path:
        """For uploads and fits in flight. The system's temporary folder is often held in memory."""
        return self.data_dir / "scratch"
