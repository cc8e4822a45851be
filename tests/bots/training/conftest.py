import itertools

import pytest
from click.testing import CliRunner

PETS = ["cat", "dog", "frog", "goat"]
RARE = ["zebra", "walrus", "violin", "quartz", "jungle", "kayak"]


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Tiny models gain nothing from threads, and on a busy machine they lose much."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def pets(tmp_path_factory):
    """A made-up corpus. A reply names the persona's pet, then a common or a rare word, then "." or "?"."""
    lines = []
    for number, (pet, word, mark) in enumerate(itertools.product(PETS, RARE * 2 + ["too"] * 12, ".?")):
        lines += [f"1 your persona: i keep a {pet}", f"2 partner's persona: i keep a {PETS[number % 3]}"]
        lines.append(f"3 hi there\ti keep a {pet} {word} {mark}")
    path = tmp_path_factory.mktemp("pets") / "pets.txt"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="session")
def bots():
    """Runs `evalsite bots …` and returns its output."""
    from bots.cli import bots

    def run(*arguments, status=0):
        result = CliRunner().invoke(bots, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture(scope="session")
def train(bots, pets, tmp_path_factory):
    def run(*options, data=pets):
        out = tmp_path_factory.mktemp("model")
        bots("train", data, "--out", out, *options)
        return out

    return run


@pytest.fixture(scope="session")
def quickly(pets):
    return ["--valid", pets, "--learning-rate", 0.007, "--batch", 16, "--dropout", 0, "--patience", 99]


@pytest.fixture(scope="session")
def small(quickly):
    return [*quickly, "--embedding", 32, "--hidden", 32]


@pytest.fixture(scope="session")
def lstm(train, small):
    return train(*small, "--epochs", 6)
