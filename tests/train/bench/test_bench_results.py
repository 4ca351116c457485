"""Files of results, as we write them and as editors and spreadsheets save them again."""

import csv
import io

import pytest

from gofish_env import GoFishError
from gofish_env.errors import NewerFormatError
from gofish_train.bench.running import results
from gofish_train.bench.running.folder import BenchFolder
from tests.variants import DATA

SAMPLE = DATA / "formats/benchmark-v1/out/finished/00f1c93fb2a2db7b28d4.csv"
CLEAN = SAMPLE.read_text()
"""It is from before the columns `plays` and `hidden_hands`."""


def rewritten(change=lambda row: row, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(map(change, csv.reader(io.StringIO(CLEAN))))
    return text.getvalue()


def with_decimal_commas(row):
    return [cell.replace(".", ",") if cell.lstrip("-")[:1].isdigit() else cell for cell in row]


@pytest.fixture
def read(tmp_path):
    def read(contents):
        path = tmp_path / "run.csv"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return results.read_curves(path)

    return read


SAVED = {
    "no-last-newline": CLEAN.rstrip(),
    "blank-rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Results, as of May\n\n" + CLEAN,
    "header-case": CLEAN.replace("version,run", "Version,RUN").replace("cpu_s", "CPU S"),
    "semicolons": rewritten(delimiter=";"),
    "decimal-commas": "sep=;\n" + rewritten(with_decimal_commas, delimiter=";"),
    "unicode-text": rewritten(delimiter="\t").encode("utf-16"),
    "all-quoted": rewritten(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "columns-moved": rewritten(lambda row: row[::-1]),
    "a-column-of-notes": rewritten(lambda row: [*row, "note"]),
}


@pytest.mark.parametrize("contents", SAVED.values(), ids=SAVED)
def test_results_are_the_same_however_they_were_saved(contents, read):
    (curve,) = read(contents)
    grown = CLEAN.replace("\n", ",,0\n").replace(",,0\n", ",plays,hidden_hands\n", 1)
    assert results.as_csv(curve) == grown


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",0,0,0.02,", ",0,0,nan,", "line 2: seconds must be a number"),
        (",0,0,0.02,", ",0,0,-1,", "line 2: seconds must be a number from 0"),
        (",0,0,0.02,", ',0,0,"1,234",', "line 2: seconds .* no comma"),
        (",0.120527,", ",inf,", "line 2: score must be a number"),
        (",0,512,", ",0,1.000,", "line 3: steps is ambiguous"),
        (",0,512,", ",0,,512,", "line 3: steps must be"),
        ("low,high", "low,low", "two columns called low"),
        ("cpu_seconds", "cpu", "there is no cpu_seconds"),
        ("version,", "", "no header row"),
        (",4,1,", ",4,0,", "must end with its final one"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(old, new, message, read):
    with pytest.raises(GoFishError, match=rf"run\.csv: .*{message}"):
        read(CLEAN.replace(old, new, 1))


def test_a_file_cut_in_its_results_is_not_taken_for_a_finished_run(read):
    (curve,) = read(CLEAN)
    for length in range(0, CLEAN.index(curve[-1].machine) - 1, 7):
        with pytest.raises(GoFishError):
            read(CLEAN[:length])


def test_a_damaged_run_is_done_again_and_a_later_releases_is_refused(tmp_path, caplog):
    folder = BenchFolder(tmp_path / "upgrade gofish-env")
    path = folder.path / "finished" / SAMPLE.name
    path.parent.mkdir(parents=True)
    path.write_text(CLEAN[:300])
    assert folder.finished(SAMPLE.stem) is None
    assert "will be done again" in caplog.text
    path.write_text(CLEAN.replace("\n1,", "\n2,").replace("score", "points"))
    with pytest.raises(NewerFormatError):
        folder.finished(SAMPLE.stem)
