from decimal import Decimal

import pytest

from aamrt_spark.model.classes import NO, YES, class_keys, class_of_interest


@pytest.mark.parametrize(
    ("yeses", "noes"),
    [
        ([True], [False]),
        ([1], [-1]),
        ([1.0, Decimal("1.00"), "1"], [0.0, -0.0, "0"]),
        (["Y"], ["n"]),
        (["T"], ["F"]),
        (["Yes", " yes ", "Y", "TRUE", "t", 1], ["No", "N", "false", "F", 0]),
        (["Ja", "oui", "Sí", "sim", "WAHR"], ["Nein", "non", "no", "NÃO", "FALSCH"]),
        (["yes", 1], ["no", -1]),
    ],
)
def test_every_spelling_of_an_answer_is_yes_or_no(yeses, noes):
    keys = class_keys([*yeses, *noes, "", "N/A"])
    assert keys == [YES] * len(yeses) + [NO] * len(noes) + [None, None]


@pytest.mark.parametrize(
    "classes",
    [[-1, 0, 1], [0, -1], [0, 1, 2], ["M", "F"], list("TFNY"), ["F", "N"], ["yes", "no", -1],
     ["ja", "da", "en"]],
)  # fmt: skip
def test_real_classes_stay_apart(classes):
    assert len(set(class_keys(classes))) == len(classes)


def test_a_new_class_leaves_the_known_ones_recognised():
    assert class_keys([False, True, "No", "YES", "maybe"]) == [NO, YES, NO, YES, "maybe"]


@pytest.mark.parametrize(
    ("column", "wanted", "others"),
    [
        ("stayed", "Yes", ["No"]),
        ("booking_status", "Canceled", ["Not_Canceled"]),
        ("booking_status", "Cancelled", ["NotCancelled"]),
        ("customer_flag", "Attrited Customer", ["Existing Customer"]),
        ("status", "Churned", ["Stayed", "Joined"]),
        ("visit", "No-show", ["Attended"]),
        ("work", "Remote", ["Not remote"]),
        ("is_premium", "premium", ["basic"]),
    ],
)
def test_the_event_is_of_interest_even_where_it_is_commonest(column, wanted, others):
    shares = [0.2] * len(others) + [1 - 0.2 * len(others)]
    assert class_of_interest(column, [*others, wanted], shares) == len(others)


def test_otherwise_the_rarest_class_is():
    assert class_of_interest("plan", ["gold", "silver", "tin"], [0.3, 0.1, 0.6]) == 1
    assert class_of_interest("grade", [0, 1, 2], [0.5, 0.4, 0.1]) == 2
