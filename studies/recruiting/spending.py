"""What a study has cost, and the wage that it paid."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from django.db.models import F, Q, Sum

from studies.models import Study
from studies.models.recruiting import LedgerEntry, Recruitment
from studies.recruiting import money

State = LedgerEntry.State


@dataclass(frozen=True)
class Spend:
    currency: str
    paid: int
    fees: int  # on what is paid
    pending: int  # confirmed, and not yet known to be paid
    budget: int  # for the places published, with their fees

    def __str__(self) -> str:
        paid, fees = (money.show(amount, self.currency) for amount in (self.paid, self.fees))
        return f"{paid} paid, {fees} in fees"


def spend(study: Study) -> list[Spend]:
    """One for each currency. A sandbox's money is left out."""
    pay, done = Q(kind__in=LedgerEntry.PAY), Q(state=State.DONE)
    entries = LedgerEntry.objects.filter(recruitment__study=study).exclude(
        recruitment__service=Recruitment.Service.MTURK, recruitment__sandbox=True
    )
    totals = entries.values("currency").annotate(
        paid=Sum("amount", filter=pay & done, default=0),
        fees=Sum("fee", filter=pay & done, default=0),
        pending=Sum("amount", filter=pay & ~done & ~Q(state=State.CANCELLED), default=0),
        budget=Sum(F("amount") + F("fee"), filter=~pay & done, default=0),
    )
    return [Spend(**row) for row in totals.order_by("currency")]


@dataclass(frozen=True)
class Wages:
    """Medians by the hour, among those who spent time here and get anything for it."""

    earned: int | None
    paid: int | None


def wages(recruitment: Recruitment, quoted: Iterable[LedgerEntry] = ()) -> Wages:
    """With `quoted` entries, the wage paid is as it would be after them."""
    extra: Counter[int | None] = Counter()
    for entry in quoted:
        extra[entry.submission_id] += entry.amount
    counted = ~Q(entries__state=State.CANCELLED) if extra else Q(entries__state=State.DONE)
    timed = recruitment.submissions.filter(seconds__gt=0).order_by()
    paid = Sum("entries__amount", filter=counted, default=0)
    rows = list(timed.values("pk").annotate(paid=paid).values_list("pk", "earned", "paid", "seconds"))
    return Wages(
        _median_hourly((earned, seconds) for _, earned, _, seconds in rows),
        _median_hourly((paid + extra[pk], seconds) for pk, _, paid, seconds in rows),
    )


def _median_hourly(pay_and_seconds: Iterable[tuple[int, int]]) -> int | None:
    hourly = [amount * 3600 // seconds for amount, seconds in pay_and_seconds if amount]
    return int(median(hourly)) if hourly else None
