"""Files that users type: RTTM, and the lists of training speech."""

import math

import pytest

import earmark
from earmark.core.errors import InputError
from earmark.core.timeline import Turn
from earmark.formats.rttm import load_rttm, to_rttm
from earmark.formats.trials import load_scores, load_trials
from earmark.research.simulation.corpus import Clip, Session, load_corpus

LINE = "SPEAKER call 1 1.500 2.250 <NA> <NA> José <NA> <NA>\n"


def tree(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


@pytest.mark.parametrize(
    "text", [LINE, "\ufeff" + LINE.replace("\n", "\r\n"), ";; note\n\n" + LINE.replace(" ", "\t"), LINE[:-11]]
)
def test_rttm_as_people_save_it(text, tmp_path):
    turns = load_rttm(tree(tmp_path, {"a.rttm": text}) / "a.rttm")
    assert turns == {"call": [Turn(1.5, 3.75, "José")]}
    assert to_rttm("call", turns["call"]) == LINE


@pytest.mark.parametrize(
    ("old", "new"),
    [("1.500", "1,5"), ("2.250", "-1"), ("2.250", "nan"), ("call", "my call"), ("José <NA>", "José Luis")],
)
def test_a_bad_rttm_line_is_named(old, new, tmp_path):
    with pytest.raises(InputError, match="line 2"):
        load_rttm(tree(tmp_path, {"a.rttm": LINE + LINE.replace(old, new)}) / "a.rttm")


@pytest.mark.parametrize(
    "names",
    [
        ["19/198/x.wav", "19/198/y.wav", "19/227.wav", "26/495/z.wav", "README.md"],
        [
            "dev/19/198/19-198-0.flac",
            "dev/19/198/19-198-1.flac",
            "dev/19/227/19-227-0.flac",
            "test/26/495/26-495-0.flac",
        ],
        ["19-198-a.opus", "19-198-b.opus", "19-227.opus", "26-495.opus", "phrases.tsv"],
    ],
    ids=["folders", "librispeech", "flat"],
)
def test_folder_layouts(names, tmp_path):
    sessions = load_corpus(tree(tmp_path, dict.fromkeys(names, "")))
    assert [(s.speaker, s.name, len(s.clips)) for s in sessions] == [
        ("19", "198", 2),
        ("19", "227", 1),
        ("26", "495", 1),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "path,speaker,session,start,end\nwav/a.wav,Ann Lee,r1,1.5,3\n",
        '\ufeffTitle\r\n\r\nSpeaker ID; File ;Session;Start;End;Note\r\n"Ann Lee";wav\\a.wav;r1;1,5;3;x\r\n;;;;;\r\n',
    ],
)
def test_a_table_as_people_save_it(text, tmp_path):
    sessions = load_corpus(tree(tmp_path, {"list.csv": text, "wav/a.wav": ""}) / "list.csv")
    assert sessions == [Session("Ann_Lee", "r1", (Clip(tmp_path / "wav/a.wav", 1.5, 3),))]


def test_a_kaldi_directory_with_and_without_segments(tmp_path):
    tree(tmp_path, {"a b.wav": "", "wav.scp": "r1 a b.wav\n", "utt2spk": "r1 ann\nu1 bob\n"})
    assert load_corpus(tmp_path) == [Session("ann", "r1", (Clip(tmp_path / "a b.wav", 0, math.inf),))]
    tree(tmp_path, {"segments": "u1 r1 1.5 3\n"})
    assert load_corpus(tmp_path) == [Session("bob", "r1", (Clip(tmp_path / "a b.wav", 1.5, 3),))]


@pytest.mark.parametrize(
    ("files", "source", "words"),
    [
        ({"wav.scp": "r1 sox a.sph -t wav - |\n", "utt2spk": "r1 ann\n"}, ".", "is a command"),
        ({"wav.scp": "r1 a.wav\n", "utt2spk": "r2 ann\n"}, ".", "missing from utt2spk"),
        ({"a.csv": "a.wav,ann\n"}, "a.csv", "needs a header row"),
        ({"a.csv": "path,speaker\na.wav,\n"}, "a.csv", "line 2"),
        ({"a.csv": "path,speaker\na.wav,ann\n"}, "a.csv", "a.wav, which is not a file"),
        ({"a.wav": ""}, ".", "cannot tell who speaks"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(files, source, words, tmp_path):
    with pytest.raises(InputError, match=words):
        load_corpus(tree(tmp_path, files) / source)


@pytest.mark.parametrize(
    "text",
    [
        "Ann_Lee c1 target\nAnn_Lee c2 nontarget\n",
        "# comment\r\n\r\nAnn_Lee\tc1\ttgt\r\nAnn_Lee  c2  IMP \r\nAnn_Lee c1 target",
        "modelid\tsegmentid\ttargettype\tgender\nAnn Lee\tc1\ttarget\tf\nAnn Lee\tc2\tnontarget\tf\n",
        "Ann Lee,c1,target\nAnn Lee,c2,non-target\n",
        '\ufeffMy trials\n\nCall;Voice;Target\nc1;"Ann Lee";TRUE\n;;\nc2;Ann Lee;FALSE\n',
    ],
)
def test_trial_lists_as_people_save_them(text, tmp_path):
    assert load_trials(tree(tmp_path, {"key": text}) / "key") == {
        ("Ann_Lee", "c1", ""): True,
        ("Ann_Lee", "c2", ""): False,
    }


def test_voxcelebs_trial_lists_have_the_label_first(tmp_path):
    key, scores = "1 i/a.wav i/b.wav\n0 i/a.wav j/b.wav\n", "i/a i/b 2\ni/a j/b -1\n"
    folder = tree(tmp_path, {"key": key, "scores": scores})
    assert list(load_trials(folder / "key").values()) == [True, False]
    assert earmark.evaluate(folder / "scores", trials=folder / "key").eer == 0


@pytest.mark.parametrize(
    ("text", "channel"),
    [
        ("=a c1 -1.5\n", ""),
        ("=a c1 -1,5\n", ""),
        ("voice,call,score,match,side\n'=a,c1,-1.5,0,2\n", ""),
        ("modelid\tsegmentid\tside\tLLR\n=a\tc1\tA\t-1.5\n", "a"),
        ("=a,c1,b,-1.5\n", "b"),
    ],
)
def test_score_files_as_people_save_them(text, channel, tmp_path):
    assert load_scores(tree(tmp_path, {"scores": text}) / "scores") == {("=a", "c1", channel): -1.5}


@pytest.mark.parametrize("line", ["a c2 maybe", "a c2", "Ann Lee c2 target", "a c1 nontarget"])
def test_a_bad_trial_is_named(line, tmp_path):
    with pytest.raises(InputError, match="line 2"):
        load_trials(tree(tmp_path, {"key": f"a c1 target\n{line}\n"}) / "key")


@pytest.mark.parametrize(
    ("files", "source"),
    [
        ({"a.csv": "path,speaker,Sex\n19/1/19-1-0.flac,19,Female\n"}, "a.csv"),
        ({"wav.scp": "r 19/1/19-1-0.flac\n", "utt2spk": "r 19\n", "spk2gender": "19 f\n"}, "."),
        ({"SPEAKERS.TXT": ";ID |SEX| SUBSET\n19   | F | train-clean-100\n"}, "."),
    ],
)
def test_genders_are_read_where_a_list_gives_them(files, source, tmp_path):
    (session,) = load_corpus(tree(tmp_path, files | {"19/1/19-1-0.flac": ""}) / source)
    assert session.gender == "f"
