"""How to run: flags, then IMCAT_* variables, then imcat.toml. What to fit is `TrainConfig`."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from imcat.core.errors import InputError, unknown_name

_PREFIX = "IMCAT_"
_FILE = "imcat.toml"
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _seconds(duration: object) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", str(duration))
    if not match:
        raise ValueError("a duration is a number and a unit, such as 90s, 15m, 6h or 1d")
    return float(match[1]) * _UNITS[match[2]]


def _redis_url(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("it must start with redis://, rediss:// or unix://")
    return url


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, toml_file=_FILE, frozen=True)

    home: Annotated[Path, AfterValidator(Path.expanduser)] = Path("imcat-data")
    database_url: SecretStr | None = None
    redis_url: Annotated[SecretStr, AfterValidator(_redis_url)] | None = None
    api_key: Annotated[SecretStr, Field(min_length=1)] | None = None
    read_key: Annotated[SecretStr, Field(min_length=1)] | None = None
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=1, le=65535)
    workers: int = Field(1, ge=1)
    retrain_every: Annotated[float, BeforeValidator(_seconds), Field(gt=0)] = Field("6h")  # type: ignore[assignment]

    @property
    def models(self) -> Path:
        return self.home / "models"

    def variables(self) -> dict[str, str]:
        """An environment in which another process would read these same settings."""
        values = vars(self) | {"retrain_every": f"{self.retrain_every:f}s"}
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
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls)


def load_settings(**flags: Any) -> Settings:
    """Read the settings; a flag of None was not given."""
    # pydantic-settings passes over variables that it does not know.
    variables = [_PREFIX + name.upper() for name in Settings.model_fields]
    for variable in os.environ:
        if variable.startswith(_PREFIX) and variable not in variables:
            raise unknown_name("variable", variable, variables)
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{_FILE}: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            raise unknown_name(f"key in {_FILE}", name, Settings.model_fields) from None
        cause = first["msg"].removeprefix("Value error, ")
        raise InputError(f"setting {name} ({_PREFIX}{name.upper()}): {cause}") from None
