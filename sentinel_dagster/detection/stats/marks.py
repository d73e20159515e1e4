"""What became of each past value, which decides what it may teach."""


class Mark:
    """Plain integers, because numpy is many times slower to compare an array with an enum."""

    UNJUDGED = -1
    GOOD = 0
    FLAGGED = 1
    ADOPTED = 2
    ACCEPTED = 3
