"""Amounts are whole cents or pence. They become decimals only on their way out."""

from decimal import Decimal

_SIGNS = {"GBP": "£", "USD": "$", "EUR": "€"}


def decimal(amount: int) -> Decimal:
    return Decimal(amount).scaleb(-2)


def minor(amount: Decimal | str) -> int:
    return int(Decimal(amount).scaleb(2))


def show(amount: int, currency: str) -> str:
    return f"{_SIGNS.get(currency, f'{currency} ')}{decimal(amount):,}"


def share(amount: int, part: int, whole: int) -> int:
    """That share of the amount, rounded up."""
    return -(-amount * part // whole)
