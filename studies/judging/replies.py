"""Cut and continue: bots answer where a person did (Doğruöz and Skantze 2021, section 6.1)."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from bots import endpoint as client
from studies.chat import rooms
from studies.chat.rules import Rules, address_of, fill_prompt
from studies.design.trial import AT_ONCE, ask_all
from studies.errors import Refusal
from studies.judging import planning
from studies.judging.pool import Pool
from studies.models import Condition, Conversation, Message, Seat, Study
from studies.models.jobs import Job
from studies.models.judging import Continuation, JudgingDesign
from studies.transactions import exclusive

FETCH = f"{__name__}:fetch"
SECONDS = 300


class Cut(NamedTuple):
    seat: Seat
    message_id: int  # the person's reply, which the bot never reads
    turns: list[tuple[bool, str]]


def cuts(design: JudgingDesign) -> list[Cut]:
    """One for each conversation that is needed, and the same for every bot."""
    pool = Pool(design)
    seat_ids = [seat for seat, _ in pool.speakers.get(design.baseline, [])]
    pool.rng("cuts").shuffle(seat_ids)
    found: list[Cut] = []
    for seat, messages in _read(seat_ids):
        own = [index for index, (_, side, _) in enumerate(messages) if side == seat.side]
        # The first exchange is only greetings, unless the researcher asks for it.
        if later := [index for index in own if index >= (design.cut_after or 2)]:
            index = later[0] if design.cut_after else pool.rng("cut", seat.pk).choice(later)
            turns = [(side == seat.side, said) for _, side, said in messages[:index]]
            found.append(Cut(seat, messages[index][0], turns))
        if len(found) == design.votes:
            break
    return found


def _read(seat_ids: list[int], chunk: int = 200) -> Iterator[tuple[Seat, list[tuple[int, int, str]]]]:
    for start in range(0, len(seat_ids), chunk):
        seats, messages = Seat.objects.in_bulk(seat_ids[start : start + chunk]), defaultdict(list)
        rows = Message.objects.filter(conversation__in=[seat.conversation_id for seat in seats.values()])
        for conversation, pk, side, said in rows.values_list("conversation", "pk", "side", "text"):
            messages[conversation].append((pk, side, said))
        for pk in seat_ids[start : start + chunk]:
            yield seats[pk], messages[seats[pk].conversation_id]


def missing(design: JudgingDesign) -> dict[Condition, list[Cut]]:
    """The cuts that each bot has still to answer."""
    wanted, lacking = cuts(design), {}
    for bot in design.study.conditions.filter(partner=Condition.Partner.BOT).select_related("endpoint"):
        answered = set(bot.continuations.values_list("seat", flat=True))
        lacking[bot] = [cut for cut in wanted if cut.seat.pk not in answered]
    return lacking


def fetch(job: Job, progress: Callable[[float, str], object]) -> dict[str, Any]:
    """Ask for the replies that are missing. Each is stored as it comes, so running again loses nothing."""
    lacking = missing(JudgingDesign.of(job.study))
    total, asked, errors = sum(map(len, lacking.values())), 0, {}
    for bot, todo in lacking.items():
        for start in range(0, len(todo), AT_ONCE):
            progress(asked / total, f"Asking {bot}")
            batch = todo[start : start + AT_ONCE]
            failures = _continue(bot, batch)
            asked += len(batch)
            if failures:
                errors[bot.name] = failures[0]
            if len(failures) == AT_ONCE:  # it is not these conversations' fault
                break
    planning.refresh(job.study)
    if errors:
        raise Refusal(" ".join(f"“{name}” left replies out: {error}" for name, error in errors.items()))
    return {}


def _continue(bot: Condition, batch: list[Cut]) -> list[str]:
    """Returns why those that failed did."""
    rules = Rules.of(bot.study, bot)
    requests = [
        rules.request(fill_prompt(bot.prompt, seat.persona, seat.brief, rules.max_words), seat.persona, turns)
        for seat, _, turns in batch
    ]
    answers = ask_all([(address_of(bot.endpoint), request) for request in requests], SECONDS)
    with exclusive():
        # Somebody may have withdrawn meanwhile.
        seats = Seat.objects.filter(pk__in=[cut.seat.pk for cut in batch])
        kept = set(seats.filter(conversation__state=Conversation.State.COMPLETE).values_list("pk", flat=True))
        replies = [
            Continuation(
                condition=bot,
                seat=cut.seat,
                message_id=cut.message_id,
                rules_id=rules.keep(),
                prompt=request.prompt,
                raw=answer.text,
                text=rooms.displayed(answer.text, rules, by_bot=True),
                served_model=answer.model,
            )
            for cut, request, answer in zip(batch, requests, answers, strict=True)
            if isinstance(answer, client.Reply) and cut.seat.pk in kept
        ]
        Continuation.objects.bulk_create(replies, ignore_conflicts=True)
    return [str(answer) for answer in answers if not isinstance(answer, client.Reply)]


def discard(study: Study) -> None:
    """Forget the replies, so that the bots and the cut can be changed."""
    with exclusive():
        items = study.items.exclude(continuation=None)
        if items.filter(places__sheet__participant__simulated=False).exists():
            raise Refusal("Judges have seen these replies, so they stay.")
        study.participants.filter(simulated=True, sheets__places__item__in=items).delete()
        items.delete()
        Continuation.objects.filter(condition__study=study).delete()
