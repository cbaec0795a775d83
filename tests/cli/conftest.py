import pytest

from tests.support.command_line import Run, refusal


@pytest.fixture
def run(capsys):
    capsys.readouterr()
    return Run(capsys)


@pytest.fixture
def refuse(capsys):
    capsys.readouterr()
    return lambda line: refusal(line, capsys)
