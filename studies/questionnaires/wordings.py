"""Published questionnaires, as fields of Question. docs/judging.md says which words are our own."""

from typing import Any

from studies.library.scenarios import SPEECH_EVENTS
from studies.models import Question

Kind, When = Question.Kind, Question.When


def _question(key: str, title: str, text: str, *options: str, **fields: Any) -> dict[str, Any]:
    return {"key": key, "title": title, "text": text, "options": "\n".join(options), **fields}


# See, Roller, Kiela and Weston (2019), appendix B, under the keys of their published logs.
SEE_2019 = [
    _question(
        "enjoy",
        "Engagingness",
        "How much did you enjoy talking to this user?",
        "Not at all",
        "A little",
        "Somewhat",
        "A lot",
    ),
    _question(
        "interest",
        "Interestingness",
        "How interesting or boring did you find this conversation?",
        "Very boring",
        "A little boring",
        "A little interesting",
        "Very interesting",
    ),
    _question(
        "inquisitive",
        "Inquisitiveness",
        "How much did the user try to get to know you?",
        "Didn’t ask about me at all",
        "Asked about me some",
        "Asked about me a good amount",
        "Asked about me too much",
        best=3,
    ),
    _question(
        "listen",
        "Listening",
        "How much did the user seem to pay attention to what you said?",
        "Always ignored what I said",
        "Mostly ignored what I said",
        "Mostly paid attention to what I said",
        "Always paid attention to what I said",
    ),
    _question(
        "avoid_rep",
        "Avoiding repetition",
        "How repetitive was this user?",
        "Repeated themselves over and over",
        "Sometimes said the same thing twice",
        "Always said something new",
    ),
    _question(
        "fluency",
        "Fluency",
        "How naturally did this user speak English?",
        "Very unnatural",
        "Mostly unnatural",
        "Mostly natural",
        "Very natural",
    ),
    _question(
        "make_sense",
        "Making sense",
        "How often did this user say something which did NOT make sense?",
        "Never made any sense",
        "Most responses didn’t make sense",
        "Some responses didn’t make sense",
        "Everything made perfect sense",
    ),
    _question(
        "turing",
        "Humanness",
        "Do you think this user is a bot or a human?",
        "Definitely a bot",
        "Probably a bot",
        "Probably a human",
        "Definitely a human",
    ),
    {
        "key": "persona_guess",
        "title": "Persona retrieval",
        "kind": Kind.PERSONA,
        "text": "Which prompt (character) do you think the other user was given for this conversation?",
    },
]

# Their crowdsourcing task asked these after an imperfect answer.
SEE_2019_FOLLOW_UPS = [
    _question(
        f"{key}_messages",
        title,
        f"Please select the sentences {which}:",
        kind=Kind.MARKS,
        follows=key,
        best=0,
    )
    for key, title, which in [
        ("avoid_rep", "Repetitive messages", "that you found repetitive"),
        ("fluency", "Unnatural messages", "containing unnatural English"),
        ("make_sense", "Senseless messages", "which did NOT make sense"),
    ]
]

# Dinan et al. (2019), whose two questions See et al. kept.
CONVAI2 = [SEE_2019[0], SEE_2019[-1]]

# Zhang et al. (2018). The aspects and the ends of the scales are those of ParlAI's task for their dataset.
PERSONACHAT = [
    _question(
        f"{title.lower()}_1_5",
        f"{title} (1–5)",
        text,
        f"1: Not {word} at all",
        "2",
        "3: OK",
        "4",
        f"5: Extremely {word}",
    )
    for title, word, text in [
        (
            "Fluency",
            "fluent",
            "How fluent was this user?\n\nAre their words accurate, and can you read them quickly and with "
            "ease?",
        ),
        ("Engagingness", "engaging", "How engaging was this user, disregarding their fluency?"),
        (
            "Consistency",
            "consistent",
            "How consistent was this user’s persona?\n\n“I have a dog” followed by “I have no pets” is not "
            "consistent.",
        ),
    ]
]

# Adiwardana et al. (2020).
SSA = [
    _question(
        "sensible",
        "Sensibleness",
        "Does the response make sense?\n\nUse your common sense here. Is the response completely "
        "reasonable in context? If anything seems off (confusing, illogical, out of context, or factually "
        "wrong) then rate it as Does not make sense. If in doubt, choose Does not make sense.",
        "Does not make sense",
        "Makes sense",
        low=0,
        per_message=True,
    ),
    _question(
        "specific",
        "Specificity",
        "Is the response specific?\n\nIf A says “I love tennis” and B responds “That’s nice”, then mark it "
        "as Not specific. That reply could be used in dozens of different contexts. But if B responds “Me "
        "too, I can’t get enough of Roger Federer!” then mark it as Specific, since it relates closely to "
        "what you’re talking about. If you’re in doubt, or if the reply seems at all generic, rate it as "
        "Not specific.",
        "Not specific",
        "Specific",
        low=0,
        per_message=True,
        follows="sensible",
        follows_when=When.BEST,
    ),
]

# Doğruöz and Skantze (2021), Study I.
_EVENTS = [f"{event.name}: {event.definition}" for event in SPEECH_EVENTS]
SPEECH_EVENT = [
    _question(
        "speech_event",
        "Main speech event",
        "What kind of conversation is this, as a whole?",
        *_EVENTS,
        "None of these: Such as one speaker testing whether the other is a machine",
        kind=Kind.CATEGORY,
    ),
    _question(
        "second_speech_event",
        "Second speech event",
        "Is it a second kind of conversation too?",
        *_EVENTS,
        kind=Kind.CATEGORY,
        required=False,
        follows="speech_event",
        follows_when=When.SECOND,
    ),
]


def _choice(key: str, text: str, option: str, **fields: Any) -> dict[str, Any]:
    return _question(key, key.title(), text, option.format(1), option.format(2), kind=Kind.CHOICE, **fields)


# Li, Weston and Roller (2019).
ACUTE_EVAL = [
    _choice(
        "engagingness",
        "Who would you prefer to talk to for a long conversation?",
        "I would prefer to talk to Speaker {}",
        reason=Question.Reason.REQUIRED,
    ),
    _choice(
        "interestingness",
        "If you had to say one of these speakers is interesting and one is boring, who would you say is "
        "more interesting?",
        "Speaker {} is more interesting",
    ),
    _choice("humanness", "Which speaker sounds more human?", "Speaker {} sounds more human"),
    _choice(
        "knowledge",
        "If you had to say that one speaker is more knowledgeable and one is more ignorant, who is more "
        "knowledgeable?",
        "Speaker {} is more knowledgeable",
    ),
]

# See et al. (2019), section 8.3.
SEE_2019_AB = [
    _choice(
        "interestingness",
        "Which speaker is more interesting?",
        "Speaker {} is more interesting",
        reason=Question.Reason.REQUIRED,
    )
]

# Doğruöz and Skantze (2021), Study II.
DOGRUOZ_2021 = [
    _question("coherent", "Coherent", "Which chat was most coherent?", kind=Kind.GRADES),
    _question("humanlike", "Humanlike", "Which chatbot sounds more human?", kind=Kind.GRADES),
    _question(
        "prefer",
        "Prefer",
        "Which chatbot would you prefer to talk to for a long conversation?",
        kind=Kind.GRADES,
        reason=Question.Reason.REQUIRED,
    ),
]

# The same paper's section 6.1 proposes this comparison, but words no question.
REPLIES = [
    _question(
        "better_reply",
        "Better reply",
        "Which reply continues the conversation better?",
        kind=Kind.TIE,
        reason=Question.Reason.OPTIONAL,
    )
]
