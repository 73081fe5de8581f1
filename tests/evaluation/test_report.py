import io
from collections import Counter

import msgspec
import pytest

from artunmasked.evaluation.labels import Label, outcomes
from artunmasked.evaluation.plots import PLOTS, plots
from artunmasked.evaluation.report import Report, evaluate
from artunmasked_client import ImageError, Upload
from artunmasked_client.results import AiAssessment, Result, Versions
from examples import a_match

COPY = Label(kind="copy", work="ann/1.jpg", artist="ann")


def match(work, relation="copy", own=False):
    return a_match(work=work, artist=work.split("/")[0], relation=relation, score=0.9, own=own)


def result(*matches, probability=0.1, reason=None, gallery=1):
    label = "uncertain" if reason or 0.5 <= probability < 0.9 else "ai" if probability >= 0.9 else "human"
    plain = {"ai": "ai_generated", "human": "real"}.get(label, label)
    return Result(
        source="upload",
        verdict=next((each.relation for each in matches if not each.own), plain),
        ai=AiAssessment(label=label, probability=probability, reason=reason),
        matches=list(matches),
        versions=Versions(bundle="b", policy="p", gallery=gallery),
    )


def counts(figures):
    return {measure: (rate.count, rate.total) for measure, rate in figures.rates.items()}


@pytest.mark.parametrize(
    ("label", "matches", "true"),
    [
        (COPY, [match("ann/1.jpg")], "flagged right_artist right_work right_relation"),
        (COPY, [match("ann/2.jpg"), match("ann/1.jpg", "imitation")], "flagged right_artist right_work"),
        (COPY, [match("bob/1.jpg")], "flagged other_artist"),
        (COPY, [match("ann/1.jpg", own=True)], "right_artist right_work right_relation"),
        (Label(kind="copy", artist="ann"), [match("ann/2.jpg")], "flagged right_artist right_relation"),
        (Label(kind="imitation", origin="ai"), [match("ann/2.jpg")], "flagged"),
        (Label(kind="copy", work="zoe\u0308\\1.jpg"), [match("zoë/1.jpg")], "flagged right_work right_relation"),
        (Label(kind="real"), [match("ann/1.jpg", own=True)], ""),
        (Label(kind="ai_generated"), [match("ann/1.jpg", "imitation")], "false_imitation false_match"),
    ],
)
def test_what_a_result_bears_out(label, matches, true):
    assert {measure for measure, hit in outcomes(label, result(*matches)).items() if hit} == set(true.split())


def test_each_rate_is_over_the_files_that_can_bear_on_it():
    crop = msgspec.structs.replace(COPY, group="crop")
    failed = Upload(b"", source="bad.jpg").failed(ImageError("empty", "the file is empty"))
    report = evaluate(
        [
            (crop, result(match("ann/1.jpg"))),
            (crop, result()),
            (crop, failed),
            (Label(kind="copy"), result(match("bob/1.jpg", "imitation"))),
            (Label(kind="real"), result(probability=0.95)),
            (Label(kind="real"), result(probability=0.99, reason="too small")),
            (Label(kind="ai_generated"), result(match("ann/1.jpg"), probability=0.95)),
        ]
    )
    assert +Counter(report.groups["copy"]["crop"].verdicts) == {"copy": 1, "real": 1, "error": 1}
    assert counts(report.overall) == {
        **{"flagged": (2, 3), "right_work": (1, 2), "right_artist": (1, 2), "other_artist": (0, 2)},
        **{"right_relation": (1, 2), "false_copy": (1, 3), "false_imitation": (0, 3), "false_match": (1, 3)},
        **{"accused": (1, 2), "human_uncertain": (1, 2), "caught": (1, 1), "ai_uncertain": (0, 1)},
        "declared": (0, 1),
    }
    assert (report.overall.files, report.classes["copy"].files, report.failures) == (7, 4, [failed])
    assert (report.detection.human, report.detection.not_judged, report.overall.auc) == (1, 1, None)
    assert msgspec.json.decode(msgspec.json.encode(report), type=Report) == report


def test_a_catch_by_metadata_is_told_apart_and_leaves_the_ranking_to_the_pixels():
    declared = msgspec.structs.replace(result(), ai=AiAssessment(label="ai", probability=0.05, basis="metadata"))
    overall = evaluate([(Label(kind="ai_generated"), declared), (Label(kind="real"), result())] * 10).overall
    assert (overall.rates["caught"].value, overall.rates["declared"].value, overall.auc.value) == (1, 1, 0)


def test_without_a_gallery_nothing_is_missed_or_falsely_matched():
    report = evaluate([(COPY, result(gallery=None)), (Label(kind="real"), result(gallery=None))])
    assert set(report.overall.rates) == {"accused", "human_uncertain"}
    assert [name for name, _ in plots(report)] == ["verdicts", "accusations"]


@pytest.mark.parametrize(("humans", "budgets"), [(299, []), (300, [0.01]), (3000, [0.01, 0.001])])
def test_each_generator_is_ranked_against_all_humans_and_catches_need_enough_of_them(humans, budgets):
    pairs = [(Label(kind="real"), result(probability=0.3))] * humans
    pairs += [(Label(kind="ai_generated", group="easy"), result(probability=0.8))] * 30
    pairs += [(Label(kind="imitation", group="hard", origin="ai"), result(probability=0.3))] * 10
    report = evaluate(iter(pairs))
    assert (report.groups["ai_generated"]["easy"].auc.value, report.groups["imitation"]["hard"].auc.value) == (1, 0.5)
    assert report.overall.auc.value == report.classes["real"].auc.value == 0.875
    assert [(each.budget, each.caught.value) for each in report.detection.operating_points] == [
        (budget, 0.75) for budget in budgets
    ]


@pytest.mark.filterwarnings("error")
def test_plots_take_any_name_and_any_number_of_groups():
    names = [r"$\broken{$", "北斎\n\x1b", "x" * 5000, *map(str, range(60))]
    pairs = [(Label(kind="real", group=name), result()) for name in names + names[:3]]
    drawn = dict(plots(evaluate([*pairs, (COPY, result()), (Label(kind="ai_generated"), result())])))
    assert tuple(drawn) == PLOTS
    for name in ("accusations", "roc"):
        drawn[name].savefig(io.BytesIO(), dpi=30)
    shown = [text.get_text() for text in drawn["accusations"].axes[0].get_yticklabels()]
    assert len(shown) == 41
    assert names[0] in shown
    assert "40 largest of 63" in drawn["accusations"].get_suptitle()
