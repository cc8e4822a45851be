import pytest

from bots import convai2
from bots.convai2 import DataError, Dialogue, Turn

TEXT = """1 your persona: i keep bees.
2 partner's persona: i sail.
3 __SILENCE__\thello !
4 hi , any pets ?\tonly bees .\t\ti sail .|only bees .
1 nice day\tit is
"""
DIALOGUES = [
    Dialogue(
        ["i keep bees."],
        ["i sail."],
        [Turn("", "hello !"), Turn("hi , any pets ?", "only bees .", ("i sail .", "only bees ."))],
    ),
    Dialogue(turns=[Turn("nice day", "it is")]),
]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\t\t\n\n"),
        TEXT.replace("1 ", "1\xa0"),
        TEXT.replace("your persona", "Your Persona").replace("partner's", "Partner’s"),
    ],
)
def test_it_reads_personas_turns_and_candidates_however_saved(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert convai2.read(tmp_path / "a.txt") == DIALOGUES


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("hi\tthere", "expected a number"),
        ("3 hi there", "a tab and a reply"),
        ("3 hi\t", "a tab and a reply"),
        ("3 hi\tthere\tstray", "a tab and a reply"),
        ("2 hi\tthere", "count up from 1"),
        ("3 hi\tthere\t\ta|b", "not among its candidates"),
        ("3 your persona: i ski.", "follows an exchange"),
    ],
)
def test_a_malformed_line_is_named(line, cause):
    with pytest.raises(DataError, match=f"upload, line 4: .*{cause}"):
        convai2.parse(["1 your persona: i sail.", "2 a\tb", "", line], "upload")


@pytest.mark.parametrize(("content", "cause"), [(b"\n", "no dialogues"), (b"1 caf\xe9\tb", "not UTF-8")])
def test_an_unreadable_file_is_named(tmp_path, content, cause):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(DataError, match=rf"a\.txt .*{cause}"):
        convai2.read(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("name", "dialogues", "replies"),
    [
        ("valid_both_revised_no_cands.txt", 1000, 7801),
        ("train_self_original_no_cands.partial.txt", 2355, 17315),
    ],
)
def test_it_reads_the_published_splits(public_data, name, dialogues, replies):
    read = convai2.read(public_data / "personachat" / name)
    assert (len(read), sum(len(dialogue.turns) for dialogue in read)) == (dialogues, replies)
