"""Labels, and accuracy on a data set."""

import os
import re

import numpy as np
import pytest

from tests.support.cli import facts, refusal, run, save, written
from tests.support.networks import identity
from tests.support.tflite_builder import Builder
from tests.support.tflite_metadata import with_metadata

SIX = identity([1, 6])
NAMES = b"ant\nbee\ncat, kitty\ndog\neel\nfire fly\n"
SCORES = [[9, 5, 4, 3, 2, 1], [5, 9, 4, 3, 2, 1], [9, 5, 4, 3, 2, 1], [9, 5, 4, 3, 2, 1]]
TRUTH = [0, 1, 2, 5]
"""Two are the best, one is third, and one is last."""


@pytest.mark.parametrize(
    "data",
    [
        "ant\nbée\ncat\n".encode(),
        "ant\r\nbée\r\ncat\r\n\r\n".encode("utf-8-sig"),
        "ant\r\nbée\r\ncat".encode("utf-16"),
        "ant\r\rbée \r\rcat".encode(),
        "2  cat\n0  ant\n1  bée\n".encode(),
    ],
)
def test_labels(data):
    result = run(identity([1, 3]), save("x.npy", [1, 7, 5]), "--labels", written("l.txt", data), "--top", 2)
    assert result.stdout.splitlines()[:3] == ["x.npy", "  2.0000  bée", "  1.0000  cat"]
    assert "ant" not in result.stdout


def arg_max():
    b = Builder()
    best = b.op(
        "ARG_MAX",
        [b.input([1, 6], np.int8, 1.0), b.constant(1)],
        b.tensor([1], np.int32),
        "ArgMax",
        outputType=2,
    )
    b.op("RESHAPE", [best], b.like(best, [1, 1]))
    return b.finish()


def test_labels_after_arg_max_must_fit_the_reduced_axis():
    found = facts(arg_max(), save("x.npy", SCORES[1]), "--labels", written("l.txt", NAMES))
    assert found["top"] == [[{"index": 1, "label": "bee", "score": None}]]
    for names, count in ((NAMES[4:], 5), (NAMES + b"gnu", 7)):
        assert re.search(
            f"{count} labels.*one of 6", refusal(arg_max(), "x.npy", "--labels", written("l.txt", names))
        )


def test_labels_in_an_unknown_encoding_are_refused():
    labels = written("l.txt", "ant\nbée".encode("cp1252"))
    assert "line 2 is not UTF-8" in refusal(identity([1, 2]), save("x.npy", [1, 2]), "--labels", labels)


def test_labels_come_from_the_metadata_unless_given():
    model = with_metadata(SIX, labels=NAMES)
    assert facts(model, save("x.npy", SCORES[1]))["top"][0][0]["label"] == "bee"
    assert facts(model, "x.npy", "--labels", written("l.txt", NAMES.upper()))["top"][0][0]["label"] == "BEE"
    assert "top" not in facts(with_metadata(SIX, labels=b"one"), "x.npy")


def data_set(*folders):
    for number, (folder, scores) in enumerate(zip(folders, SCORES, strict=True)):
        os.makedirs(f"set/{folder}", exist_ok=True)
        save(f"set/{folder}/s {number}.npy", scores)
    return "set"


@pytest.mark.parametrize(
    "write",
    [
        lambda: save("t.npy", TRUTH),
        lambda: save("t.npy", np.array(TRUTH, np.float32)[:, None]),
        lambda: save("t.npy", np.eye(6)[TRUTH]),
        lambda: np.savez("t.npz", images=[0], labels=TRUTH) or "t.npz",
        lambda: np.savetxt("t.txt", TRUTH, header="made by NumPy") or "t.txt",
        lambda: written("t.txt", "0\r\n1\r\n\r\n2\r\n5\r\n".encode("utf-16")),
        lambda: written("t.csv", b"5;s 3.npy\n1;s 1.npy\n0;s 0.npy\n2;s 2.npy"),
        lambda: written("t.txt", b"[0, 1, 2, 5]"),
        lambda: written("t.csv", b'\xef\xbb\xbfclass\n"0"\n"1"\n"2"\n"5"\n'),
        lambda: written("t.txt", b"Ant\nbee\nkitty\nfire_fly"),
        lambda: written("t.txt", b"s 3.npy 5\ns 1.npy 1\ns 0.npy 0\ns 2.npy 2\nelsewhere.npy 4"),
        lambda: written("t.csv", b'file,class\nset\\s 3.npy,5\ns 1,bee\n./s 0.npy,0\ns 2.npy,"cat, kitty"'),
    ],
)
def test_truth(write):
    found = facts(SIX, data_set(*"...."), "--truth", write(), "--labels", written("l.txt", NAMES), "--golden")
    assert (found["accuracy"], found["top5_accuracy"]) == (0.5, 0.75)


def test_accuracy_on_the_device():
    arguments = save("x.npy", SCORES), "--truth", save("t.npy", TRUTH)
    assert "Accuracy: top-1 50.00% (2 of 4), top-5 75.00% (3 of 4)" in run(SIX, *arguments).stdout
    assert "Accuracy: top-1 50.00% (2 of 4)\n" in run(arg_max(), *arguments).stdout


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"0\n1\n2", "3 classes, and there are 4 samples"),
        (b"0\n1\n2\n3\n4", "5 classes, and there are 4 samples"),
        (b"", "0 classes"),
        (b"1\n2\n3\n6", "line 4 is 6.*counted from 0"),
        (b"0\n-1\n2\n3", "line 2 is -1"),
        (b"0\n1.5\n2\n3", "line 2 is 1.5"),
        (b"0\nbee\n2\n3", "line 2 is 'bee'.*--labels"),
        (b"s 0.npy,0\ns 1.npy,0\ns 2.npy,0", "0 lines for set/s 3.npy"),
    ],
)
def test_bad_truth(data, cause):
    assert re.search(cause, refusal(SIX, data_set(*"...."), "--truth", written("t.txt", data)))


def test_a_number_that_is_also_another_class_s_label_is_ambiguous():
    options = "--truth", written("t.txt", b"1 2 3 4"), "--labels", written("l.txt", b"1\n2\n3\n4\n5\n6")
    assert "ambiguous" in refusal(SIX, save("x.npy", SCORES), *options)


def test_truth_needs_a_choice_among_classes():
    assert "one class among" in refusal(identity([1, 1]), save("x.npy", [1]), "--truth", save("t.npy", [0]))


@pytest.mark.parametrize("folders", [("0", "1", "2", "5"), ("Ant", "bee", "cat/young", "fire_fly")])
def test_a_folder_for_each_class(folders):
    found = facts(with_metadata(SIX, labels=NAMES), data_set(*folders), "--golden")
    assert (found["accuracy"], found["top5_accuracy"]) == (0.5, 0.75)


def test_folders_without_labels_count_alphabetically_if_every_class_has_one():
    for folder, scores in (("dog", [1, 9]), ("cat", [9, 1])):
        os.makedirs(f"set/{folder}")
        save(f"set/{folder}/x.npy", [scores] * 3)
    assert facts(identity([1, 2]), "set", "--golden")["accuracy"] == 1
    labels = written("l.txt", b"dog\ncat")
    assert facts(identity([1, 2]), "set", "--golden", "--labels", labels)["accuracy"] == 0
    assert "'cat' names no class" in refusal(
        identity([1, 2]), "set", "--labels", written("l.txt", b"dog\nfox")
    )


def test_too_few_folders_name_no_classes():
    assert "'a' names no class" in refusal(SIX, data_set(*"abcd"))
