"""Opening the store, its write transactions, its locks and its migrations."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import Connection, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from imcat.core.errors import FormatError, InputError, StoreError
from imcat.core.settings import Settings
from imcat.core.store.backend import Backend, Check
from imcat.core.store.postgres import Postgres
from imcat.core.store.sqlite import Sqlite

_MIGRATIONS = Path(__file__).with_name("migrations")
_URLS = "IMCAT_DATABASE_URL must be as in sqlite:///data/imcat.db or postgresql://USER:PASSWORD@HOST/NAME"


def _backend(settings: Settings) -> Backend:
    if settings.database_url is None:
        return Sqlite(settings.home / "imcat.db")
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        raise InputError(_URLS) from None
    if url.drivername == "sqlite" and url.database and url.database != ":memory:":
        return Sqlite(Path(url.database))
    if url.drivername not in ("postgresql", "postgres", "postgresql+psycopg"):
        raise InputError(_URLS)
    # The rest of that password would be taken for the host, and named in errors.
    if "@" in f"{url.host}{url.database}":
        raise InputError(f"{_URLS}, with any @ in the password written as %40")
    return Postgres(url, settings.home)


class Database:
    """SQLite or PostgreSQL. Its tables are created or brought up to date on opening."""

    def __init__(self, settings: Settings) -> None:
        self.backend = _backend(settings)
        self.name, self.scratch = self.backend.name, self.backend.scratch
        self.type_weights = settings.type_weights
        self.errors = (DBAPIError, self.backend.engine.dialect.loaded_dbapi.Error)
        self.scratch.mkdir(parents=True, exist_ok=True)
        try:
            self.format = self._migrate()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self.backend.engine.dispose()

    def failure(self, error: Exception) -> StoreError:
        # Later lines may quote a row.
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        hint = "; its disk may be full" if cause == "disk I/O error" else ""
        return StoreError(f"the database {self.name} failed: {cause}{hint}")

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._explained(), self.backend.engine.connect() as connection:
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """The one write transaction across all processes and hosts. It is durable when the block ends."""
        with self._explained(), self.backend.writing() as connection:
            yield connection
            connection.commit()

    @contextmanager
    def lock(self, name: str, wait: float | None = None) -> Iterator[Check]:
        """Held across all processes and hosts. Raises `BusyError` once it has waited so many seconds."""
        with ExitStack() as stack:
            with self._explained():
                check = stack.enter_context(self.backend.lock(name, wait))
            yield self._explained()(check)

    def scrub(self) -> None:
        with self._explained():
            self.backend.scrub()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (*self.errors, OSError) as error:
            raise self.failure(error) from error

    def _migrate(self) -> str:
        known = sorted(path.name.partition("_")[0] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self.connect() as connection:
            exists = inspect(connection).has_table("alembic_version")
            current = connection.scalar(text("SELECT version_num FROM alembic_version")) if exists else None
        if current is not None and current not in known:
            raise FormatError(f"the database {self.name}", current, known[-1])
        if current != known[-1]:
            # Importing these would add a quarter to most commands' time.
            from alembic import command
            from alembic.config import Config

            with self._explained():
                self.backend.set_up()
            with self.transaction() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "imcat.core.store:migrations")
                command.upgrade(config, "head")
        return known[-1]
