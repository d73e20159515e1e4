"""The two ways in which a delivery fails. Their messages hold no secret."""


class DeliveryError(Exception):
    pass


class RetryLater(DeliveryError):
    """The same message may get through later: after `retry_after` seconds, if the service named a time."""

    def __init__(self, reason: str, *, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Refused(DeliveryError):
    """Sending the same message again would not help."""
