"""How to run: flags, IMCAT_* variables, imcat.toml and files of secrets. What to fit is `TrainConfig`."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, DirectoryPath, Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from imcat.core.errors import InputError, unknown_name
from imcat.core.interactions import TYPE_WEIGHTS
from imcat.core.times import parse_duration

_PREFIX = "IMCAT_"
_FILE = "imcat.toml"
KEEP_MODELS = 5


def _redis_url(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("it must start with redis://, rediss:// or unix://")
    try:
        _ = urlsplit(url.get_secret_value()).port
    except ValueError:
        # That error would quote what it took for the port, which may be part of the password.
        raise ValueError("its port is no number; signs in a password must be percent-encoded") from None
    return url


def _models_url(url: str) -> str:
    if not re.fullmatch(r"s3://[\w.-]+(/[^*?\[]*)?|file://.+|(?!.*://).+", url):
        raise ValueError("it is a folder or s3://BUCKET/PREFIX, with any credentials in AWS_* variables")
    return url


def _origins(given: str | list[str]) -> list[str]:
    origins = given.replace(",", " ").split() if isinstance(given, str) else given
    for origin in origins:
        if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^\s/*,]+/?", str(origin), re.IGNORECASE):
            raise ValueError(f"an origin is as in https://shop.example, or is *, and not {origin!r}")
    return [origin.rstrip("/").lower() for origin in origins]


def _with_usual_types(weights: dict[str, float]) -> dict[str, float]:
    for name in weights:
        if name == "dislike":
            raise ValueError("a dislike has no weight here; see the training setting dislike_weight")
        if not re.fullmatch(r"[^\WA-Z]([^\WA-Z]|[ .-](?=.)){0,63}", name):
            raise ValueError(
                f"a type is up to 64 lower-case letters, digits and _ . - or spaces, not {name!r}"
            )
    return TYPE_WEIGHTS | weights


_Weight = Annotated[float, Field(ge=0, le=1e6)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, toml_file=_FILE, frozen=True)

    home: Annotated[Path, AfterValidator(Path.expanduser)] = Path("imcat-data")
    database_url: SecretStr | None = None
    redis_url: Annotated[SecretStr, AfterValidator(_redis_url)] | None = None
    models_url: Annotated[str, AfterValidator(_models_url)] | None = None
    secrets_dir: DirectoryPath | None = None
    api_key: Annotated[SecretStr, Field(min_length=1)] | None = None
    read_key: Annotated[SecretStr, Field(min_length=1)] | None = None
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=1, le=65535)
    workers: int = Field(1, ge=1)
    retrain_every: Annotated[float, BeforeValidator(parse_duration), Field(gt=0)] = Field("6h")  # type: ignore[assignment]
    retrain_after: int = Field(100_000, ge=0)
    keep_models: int = Field(KEEP_MODELS, ge=2)
    cors_origins: Annotated[list[str], NoDecode, BeforeValidator(_origins)] = Field([])
    max_requests: int = Field(512, ge=2)
    log_format: Literal["auto", "json", "text"] = "auto"
    allow_seen: bool = False
    max_upload_mib: int = Field(256, ge=1)
    type_weights: Annotated[dict[str, _Weight], AfterValidator(_with_usual_types)] = Field({})

    @property
    def models(self) -> Path:
        """Their folder, unless they are in a bucket."""
        url = self.models_url or str(self.home / "models")
        return Path(unquote(url.removeprefix("file://")) if url.startswith("file://") else url).expanduser()

    def variables(self) -> dict[str, str]:
        """An environment in which another process would read these same settings."""
        values = vars(self) | {
            "retrain_every": f"{self.retrain_every:f}s",
            "cors_origins": ",".join(self.cors_origins),
            "type_weights": json.dumps(self.type_weights),
        }
        return {
            _PREFIX + name.upper(): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            for name, value in values.items()
            if value is not None
        }

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls), file_secret_settings


def load_settings(**flags: Any) -> Settings:
    """Read the settings; a flag of None was not given."""
    # pydantic-settings passes over variables that it does not know.
    variables = [_PREFIX + name.upper() for name in Settings.model_fields]
    for variable in os.environ:
        if variable.startswith(_PREFIX) and variable not in variables:
            raise unknown_name("variable", variable, variables)
    try:
        given = {name: value for name, value in flags.items() if value is not None}
        given["_secrets_dir"] = Settings(**given).secrets_dir
        return Settings(**given)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{_FILE}: {error}") from None
    except SettingsError:
        raise InputError(f'{_PREFIX}TYPE_WEIGHTS must be a JSON object, such as {{"cart": 2}}') from None
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            raise unknown_name(f"key in {_FILE}", name, Settings.model_fields) from None
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"setting {name} ({_PREFIX}{name.upper()}): {cause}") from None
