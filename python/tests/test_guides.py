"""The guides' Python and shell examples work as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

GUIDES = sorted(Path(__file__).parents[2].glob("docs/*.md"))


def extract_examples(guide, language):
    return "".join(
        re.findall(rf"^```{language}\n(.*?)^```", guide.read_text(), re.MULTILINE | re.DOTALL)
    )


@pytest.mark.parametrize(
    ("guide", "language"),
    [
        (guide, language)
        for guide in GUIDES
        for language in ("python", "sh")
        if extract_examples(guide, language)
    ],
    ids=lambda value: getattr(value, "stem", value),
)
def test_examples_run(guide, language, models, tmp_path):
    (tmp_path / "models").symlink_to(models)
    runner = [sys.executable, "-c"] if language == "python" else ["bash", "-ec"]
    path_variable = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(
        [*runner, extract_examples(guide, language)],
        cwd=tmp_path,
        env=os.environ | path_variable,
        check=True,
    )
