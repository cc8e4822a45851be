import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from analysis import cli
from benchmarks.simulation import simulate_ratings


@pytest.fixture
def study():
    """Three systems, from worst to best, rated on two questions from 1 to 4."""
    ratings, _ = simulate_ratings(np.random.default_rng(1), np.repeat([[-1.0], [0.0], [1.0]], 2, axis=1), 50)
    return ratings.assign(
        rater="r" + ratings["rater"].astype(str),
        system=np.array(["poor", "fair", "good"])[ratings["system"]],
        question=np.array(["fun", "sense"])[ratings["question"]],
    )


@pytest.fixture
def ratings_of():
    """Ratings on one question from (system, rater, score), each of its own conversation."""

    def build(*rows):
        table = pd.DataFrame(rows, columns=["system", "rater", "score"])
        return table.assign(question="q", conversation=range(len(rows)))

    return build


@pytest.fixture
def run():
    return lambda command, *arguments: CliRunner().invoke(getattr(cli, command), list(map(str, arguments)))


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save
