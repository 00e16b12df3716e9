"""Running SQL in a database, with each failure as one plain error."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from aamrt_spark.backends.database.address import PASSWORD_VARIABLES, Address
from aamrt_spark.backends.database.drivers import Row, driver_for
from aamrt_spark.model.errors import AamrtError
from aamrt_spark.sql.dialects import dialect_named

T = TypeVar("T")
_MAX_REASON = 300
# Drivers share no error codes, and several wrap a lost socket in their general error.
_LOGIN = re.compile(
    r"password|authenticat|access denied|unauthorized|login failed|pg_hba|error 401"
    r"|role .* does not exist",
    re.IGNORECASE,
)
_DROPPED = re.compile(
    r"terminating connection|lost connection|gone away|network error|broken pipe|incomplete ?read"
    r"|connection (\w+ ){0,2}(closed|lost|reset|aborted|broken|refused|killed)|closed (the )?conn"
    r"|eof detected|unexpected eof|ended prematurely|shutdown in progress|error 50[234]"
    r"|execution was interrupted$",
    re.IGNORECASE,
)
_DENIED = re.compile(
    r"denied|privilege|must be owner|read-?only|not authorized|insufficient", re.IGNORECASE
)


class ConnectionLostError(AamrtError):
    """The server may have finished the work all the same. `event` is a sentence."""

    def __init__(self, event: str) -> None:
        super().__init__(
            f"{event} Run it again; if this recurs, look for a time limit on the server or on a "
            "proxy before it."
        )
        self.event = event


class Connection:
    """Each call connects anew, so nothing stays open between scans and none can go stale."""

    def __init__(self, address: Address) -> None:
        self.address, self.dialect = address, dialect_named(address.dialect)
        self._driver = driver_for(address)

    def rows(self, *statements: str) -> list[Row]:
        """The last statement's rows. They are one transaction, where the engine has them."""
        return self._using(lambda link: self._driver.run(link, statements))

    def inspected(self, ask: Callable[[Any], T]) -> T:
        """What `ask` makes of SQLAlchemy's inspector."""
        from sqlalchemy import inspect

        return self._using(lambda link: ask(inspect(link)))

    def _using(self, work: Callable[[Any], T]) -> T:
        is_connected = False
        try:
            with self._driver.connect() as link:
                is_connected = True
                return work(link)
        except (AamrtError, MemoryError):
            raise
        except Exception as error:
            failure = self._explained(error, is_connected)
        raise failure  # out here, it has no chain to an error that may hold a secret

    def _explained(self, error: Exception, is_connected: bool) -> AamrtError:
        address, text = self.address, _text_of(getattr(error, "orig", None) or error)
        reason = address.hidden(text).strip().partition("\n")[0]
        reason = reason[:_MAX_REASON].rstrip(". ") + " ..." * (len(reason) > _MAX_REASON)
        if not is_connected and _LOGIN.search(text):
            variable = PASSWORD_VARIABLES.get(address.dialect)
            return AamrtError(
                f"{address} refused the login: {reason}. Check the user, and the password in the "
                f"URL{f' or in {variable}' if variable else ''}."
            )
        if not is_connected and address.dialect == "trino" and "WRONG_VERSION_NUMBER" in text:
            return AamrtError(
                f"{address} does not use HTTPS, which a password needs. Leave the password out of "
                "the URL, and unset TRINO_PASSWORD."
            )
        if not is_connected:
            return AamrtError(
                f"Cannot connect to {address}: {reason}. Check the URL's host, port and database, "
                "and that the server is running."
            )
        if isinstance(error, ConnectionError) or _DROPPED.search(text[:_MAX_REASON]):
            return ConnectionLostError(
                f"The connection to {address} was lost during a query: {reason}."
            )
        if _DENIED.search(text[:_MAX_REASON]):
            return AamrtError(
                f"{address} does not permit this: {reason}. Reading needs SELECT on the table, and "
                "a new view or table needs CREATE in its schema."
            )
        return AamrtError(f"{address} could not run a query: {reason}.")


def _text_of(error: BaseException) -> str:
    """The server's own words, out of each driver's wrapping."""
    first = error.args[0] if error.args else None
    if isinstance(first, dict) and "M" in first:  # pg8000
        return str(first["M"])
    if isinstance(first, int) and error.args[1:]:  # MySQL's drivers
        return str(error.args[1])
    text = str(getattr(error, "message", None) or error) or type(error).__name__
    text = re.sub(r"(?s)^.*?DB::Exception: |^.*?HTTPS?ConnectionPool.*?Caused by ", "", text)
    return re.split(r"\.? In scope |: [Ww]hile (?:executing|processing) ", text)[0]  # SQL follows
