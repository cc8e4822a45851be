"""Default wording. A researcher adapts it to their own ethics approval."""

CONSENT = """\
In this research study you will hold short written conversations and answer questions about them. \
Your partner may be another participant or a computer program, and you will not be told which.

We record your messages, your answers, how long each step takes, and how often you paste text or leave \
this window. Your messages may be sent to the company that runs a program, and may be published \
without your name, so please share nothing personal. A partner may say something untrue or upsetting.

Taking part is voluntary, and you must be 18 or older. You can leave or report your partner at any \
time. To have your data removed later, send the researchers your completion code."""

INSTRUCTIONS = """\
You will chat with another user, taking turns. Play your character, and get to know each other \
as naturally as you can.

Use your own words rather than copying the description. Please do not talk about the study itself. \
Afterwards you will answer a few questions about your partner."""

DEBRIEF = """\
This study asks what makes a conversation good. Some partners were computer programs and some may have \
been people. We did not say which, because knowing it changes how people chat and judge."""

PROMPT = """\
You are a person chatting with someone you have just met. Stay in character and reply with one short, \
casual message of at most {max_words} words.

{persona}

{scenario}"""
