"""A gallery that several machines share. All that is particular to PostgreSQL is here."""

import zlib

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict

from artunmasked.gallery.errors import GalleryError, OfflineError
from artunmasked.gallery.schema import LOCK_WAIT_SECONDS
from artunmasked.locations import split_password

NAMESPACE = "artunmasked"  # so that the database may be one that a platform has its own tables in

# Without these, a server that vanishes is waited for until TCP gives up, a quarter of an hour later.
_DEFAULTS = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "5", "keepalives_interval": "2"}
# A failure to connect has no code, so those that waiting will not mend are told by their message.
_REFUSALS = ("password", "does not exist", "pg_hba.conf", "permission denied", "invalid", "certificate")


class Postgresql:
    """Threads share a pool of connections. Open the gallery again after a fork."""

    namespace: str | None = NAMESPACE
    begin_reading = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
    # One writer at a time, so revisions are handed out in the order of their commits. One that freezes loses its turn.
    begin_writing = (
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
        f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'; "
        f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT_SECONDS // 2}s'; "
        f"SELECT pg_advisory_xact_lock({zlib.crc32(NAMESPACE.encode())})"
    )

    def __init__(self, url: str) -> None:
        url, password = split_password(url)
        try:
            given = conninfo_to_dict(f"postgresql://{url.partition('://')[2]}", password=password)
        except psycopg.ProgrammingError as error:
            raise GalleryError(f"{url} is not a PostgreSQL URL: {str(error).strip()}") from error
        if "sslpassword" in given:
            raise GalleryError("a gallery's URL cannot hold `sslpassword`: put it in a connection service file")
        self.engine = sa.create_engine(
            "postgresql+psycopg://",
            # No prepared statements, which a pooler such as PgBouncer may not keep.
            connect_args={**_DEFAULTS, **given, "client_encoding": "utf8", "prepare_threshold": None},
            pool_pre_ping=True,
            pool_timeout=LOCK_WAIT_SECONDS,
            hide_parameters=True,
            execution_options={"schema_translate_map": {None: NAMESPACE}},
        )

    def find(self, create: bool) -> bool:
        return True

    def create(self, connection: sa.Connection, tables: sa.MetaData) -> None:
        if not sa.inspect(connection).has_schema(NAMESPACE):  # an administrator may have made it for us
            connection.execute(sa.schema.CreateSchema(NAMESPACE))
        tables.create_all(connection)
        # The planner's statistics are samples of a column's values, and would outlive a removal.
        for table in tables.sorted_tables:
            for column in table.columns:
                if not isinstance(column.type, sa.Integer | sa.Boolean) and column.name != "fingerprint":
                    connection.exec_driver_sql(
                        f'ALTER TABLE {NAMESPACE}.{table.name} ALTER "{column.name}" SET STATISTICS 0'
                    )

    def explain(self, failure: str, cause: BaseException) -> GalleryError:
        message = f"{failure} ({' '.join(str(cause).split())})"
        if isinstance(cause, psycopg.errors.DiskFull):
            return GalleryError(f"{message}: free some space and try again; what was reported as stored is safe")
        passing = psycopg.OperationalError | psycopg.errors.IdleInTransactionSessionTimeout | sa.exc.TimeoutError
        if isinstance(cause, passing) and not any(sign in str(cause) for sign in _REFUSALS):
            return OfflineError(f"{message}: check that PostgreSQL is running, and try again")
        return GalleryError(f"{message}: check the URL, and the role's password and privileges")

    def faults(self, connection: sa.Connection) -> list[str]:
        return []  # its files are the server's to check

    def compaction(self, tables: sa.MetaData) -> str:
        return f"VACUUM FULL {', '.join(f'{NAMESPACE}.{name}' for name in tables.tables)}"
