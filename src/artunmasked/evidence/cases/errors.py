"""What can go wrong with a case."""

from artunmasked_client import ArtUnmaskedError


class CaseError(ArtUnmaskedError):
    """What was asked of a case cannot be done."""

    code = "case"


class UnknownCaseError(CaseError):
    """There is no such case, or its contents have been erased."""

    code = "unknown_case"


class StoreError(CaseError):
    """The store cannot be read or written."""

    code = "case_store"


class TimestampError(CaseError):
    """An authority gave no timestamp, or one does not hold."""

    code = "timestamp"
