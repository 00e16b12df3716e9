"""What a file's text is taken for: codes, categories and thousands, and all faults at once."""

from datetime import date

import pandas as pd
import pytest

from aamrt_spark import AAMRT, read_table
from aamrt_spark.cli import main
from aamrt_spark.model.errors import AamrtError, AamrtWarning
from aamrt_spark.settings import Settings

NUMBERS = [str(536_365 + 7 * i) for i in range(40)]


def tabbed(**columns):
    rows = zip(*([name, *values] for name, values in columns.items()), strict=True)
    return "\n".join(map("\t".join, rows)) + "\n"


def typed(source, **settings):
    table = source.for_fit(Settings(**settings))
    return table.to_pydict() if hasattr(table, "to_pydict") else table.toPandas().to_dict("list")


def test_digits_with_letters_in_some_are_codes(open_file):
    codes = {
        "invoice": [*NUMBERS, "536", "537", "538", "C536379"],
        "stock": [*NUMBERS, "85123A", "84406B", "POST", "15056bl"],
        "seat": [*NUMBERS, "A1", "B2", "C-3", "unknown"],
    }
    with pytest.warns(AamrtWarning, match="'invoice' holds codes such as 'C536379'"):
        assert typed(open_file(tabbed(**codes))) == codes


def test_all_faults_come_in_one_message(open_file):
    odd = {
        "word": ["1", "2", "unknown"],
        "unit": ["12kg", "15kg", "3lbs"],
        "short": ["10k", "25k", "2M"],
        "remark": ["about 50", "ca. 70", "Rs500"],
        "slip": ["12O", "1O5", "l00"],
        "fraction": ["1.5", "A12345", "A12346"],
    }
    source = open_file(tabbed(fine=["1"] * 43, **{n: NUMBERS + v for n, v in odd.items()}))
    with pytest.raises(AamrtError, match=r"^6 columns cannot") as caught:
        typed(source)
    assert [line.split("'")[1] for line in str(caught.value).splitlines()[1:]] == list(odd)


def test_a_category_has_a_type_only_if_that_keeps_its_spelling(open_file, engine):
    written = {
        "version": ["1.1", "1.10", "1.2"],
        "padded": ["2.50", "3.50", "4.00"],
        "whole": ["1", "1.0", "2"],
        "signed": ["+1", "1", "-1"],
        "grouped": ["1,000", "1000", "5"],
        "days": ["2024-01-05", "2024-1-5", "2024-01-06"],
        "code": ["536365", "C536379", "536366"],
        "unclear": ["01/02/2024", "03/04/2024", "05/06/2024"],
    }
    plain = {"n": [1, -2, 30], "dose": [0.5, 1.0, 2.25], "day": [date(2024, 1, 5)] * 3}
    content = tabbed(**written, **{name: list(map(str, each)) for name, each in plain.items()})
    found = typed(open_file(content, engine), nominal=sorted({*written, *plain} - {"code"}))
    assert repr(found) == repr(written | plain)


@pytest.mark.parametrize(
    "settings",
    [
        {"first_split": "v"},
        {"explain": "v"},
        {"target": "v", "criterion": "gini"},
        {"ordinal": {"v": ["1.1", "1.2", "1.10"]}},
    ],
)
def test_each_kind_of_category_keeps_its_spelling(open_file, settings):
    written = ["1.1", "1.10", "1.2"]
    assert typed(open_file(tabbed(v=written, x=["1"] * 3)), **settings)["v"] == written


def test_categories_that_were_numbers_are_not_merged_later(tmp_path):
    (path := tmp_path / "t.csv").write_text("v\n" + "1.1\n1.2\n" * 20)
    model = AAMRT(2, nominal=["v"]).fit(path)
    path.write_text("v\n1.1\n1.10\n")
    with pytest.raises(AamrtError, match=r"both '1.1' and '1.10'"):
        model.predict(path)


@pytest.mark.parametrize(
    "amounts", [["850", "4.250"], ["5", "4.251"], ["999", "1.500"], ["-75 €", "12.345 €"]]
)
def test_a_point_that_may_stand_between_thousands_is_asked_about(open_file, amounts):
    with pytest.raises(AamrtError, match=f"'{amounts[0]}' and '{amounts[1]}'.*--decimal"):
        typed(open_file(tabbed(x=amounts, n=["1", "2"])))
    assert typed(open_file(None, decimal=","))["x"][1] > 1000
    assert typed(open_file(tabbed(x=amounts, n=["1.5", "2"])))["x"][1] < 13


def test_fractions_of_three_decimals_are_not_asked_about(open_file):
    fractions = {"padded": ["850.000", "4.250", "1.125"], "gaps": ["-999", "0", "4.250"]}
    found = typed(open_file(tabbed(**fractions)))
    assert found == {name: list(map(float, each)) for name, each in fractions.items()}


def test_label_warns_of_a_total_and_needs_no_weights(tmp_path, capsys):
    rows = "".join(f"{name},{i % 2 * 50 + i},1\n" for i, name in enumerate("abcdefghij" * 4))
    (path := tmp_path / "t.csv").write_text("name,x,w\n" + rows)
    AAMRT(2, features=["x"], row_weights="w").fit(path).save(model := tmp_path / "m.json")
    path.write_text(path.read_text() + "Total,1780,all\n")
    main(["label", str(model), str(path), "--out", str(out := tmp_path / "o.csv"), "--quiet"])
    assert "One row has 'Total' in 'name'" in capsys.readouterr().err
    assert len(read_table(out, exclude="w")) == 41


def test_a_sheets_own_fractions_are_not_read_as_its_text_is(tmp_path):
    def read(*cells):
        pd.DataFrame({"a": ["1,5", "2,25"], "b": cells}).to_excel(path, index=False)
        return read_table(path).b.tolist()

    path = tmp_path / "t.xlsx"
    assert read(3.751, "850") == [3.751, 850]
    assert read("3.750", 850) == [3750, 850]
    with pytest.raises(AamrtError, match=r"'b' has both numbers and text such as '3.750'"):
        read("3.750", 850.5)


@pytest.mark.parametrize(
    ("header", "row"),
    [("land,area,code,2021,2022", "north,west,x,{n}4,{n}"), ("churn,plan", "{churn},gold")],
)
def test_names_may_be_years_or_one_of_their_values(tmp_path, header, row):
    rows = (row.format(n=100 + 97 * i, churn=["churn", "stay"][i % 2]) for i in range(40))
    (path := tmp_path / "t.csv").write_text("\n".join([header, *rows]))
    assert list(read_table(path)) == header.split(",")


def test_a_warning_of_codes_quotes_a_real_one(open_file):
    with pytest.warns(AamrtWarning, match="holds codes such as '[+]14155550123'"):
        typed(open_file(tabbed(phone=["+14155550123"] * 2, n=["1", "2"])))
