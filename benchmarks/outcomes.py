"""Six segments steered by an outcome, beside a supervised tree and k-means.

    python benchmarks/outcomes.py --data FOLDER [--tables aside]
    python benchmarks/outcomes.py --intervals

FOLDER holds `business/` and `panel/`. Each table is fitted on 70% of its rows and judged on the
rest, several times. `--intervals` simulates tables whose true rates are known.

k-means and the supervised tree get the same columns. Each kind of simulated outcome has 100 tables
of 2,000 rows, or of 8,000 if it is rare.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import public_tables
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from aamrt_spark import Segmenter

SIZE = 6
# Each table's yes/no column that its authors, or an analyst, would want to explain.
OUTCOMES = {
    "airline_loyalty": "Award?",
    "auto_insurance": "Response",
    "bank_churn": "churn",
    "card_churners": "Attrition_Flag",
    "hotel_reservations": "booking_status",
    "hr_turnover": "left",
    "marketing": "Response",
    "online_shoppers": "Revenue",
    "songs": "target",
    "telco": "Churn",
    "AER_CollegeDistance": "income",
    "AER_DoctorVisits": "private",
    "AER_GSS7402": "lowincome16",
    "AER_HMDA": "deny",
    "Ecdat_Benefits": "ui",
    "Ecdat_Kakadu": "conservation",
    "ISLR_Wage": "health_ins",
    "modeldata_lending_club": "Class",
    "modeldata_stackoverflow": "Remote",
    "mosaicData_SaratogaHouses": "centralAir",
    "openintro_email": "spam",
    "wooldridge_k401ksubs": "pira",
}


def as_numbers(table):
    dates = [n for n in table if pd.api.types.infer_dtype(table[n]) in ("date", "datetime64")]
    table = table.assign(**{name: pd.to_datetime(table[name]).astype("int64") for name in dates})
    numbers = pd.get_dummies(table).astype(float)
    return numbers.fillna(numbers.median()).to_numpy()


def explained(model):
    return 1 - model.error / model.total_error


def compared(table, outcome, seed):
    """Every method gets the columns that the steered model kept."""
    table = table.sample(frac=1, random_state=seed)
    n_fitted = int(0.7 * len(table))
    fitted, truth = table[:n_fitted], pd.factorize(table[outcome], sort=True)[0]

    def auc(labels):
        rates = pd.Series(truth[:n_fitted]).groupby(labels[:n_fitted]).mean()
        return roc_auc_score(truth[n_fitted:], rates[labels[n_fitted:]])

    steered = Segmenter(SIZE, outcome=outcome).fit(fitted)
    plain = Segmenter(SIZE, outcome=outcome, outcome_weight=0).fit(fitted)
    numbers = as_numbers(table[steered.features])
    tree = DecisionTreeClassifier(max_leaf_nodes=SIZE, random_state=seed)
    tree.fit(numbers[:n_fitted], truth[:n_fitted])
    scaled = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0).clip(1e-12)
    k_means = KMeans(SIZE, n_init=3, random_state=seed).fit(scaled[:n_fitted])
    return {
        "k-means": auc(k_means.predict(scaled)),
        "unsteered": auc(plain.predict(table)),
        "steered": auc(steered.predict(table)),
        "supervised": auc(tree.apply(numbers)),
        "variation kept": explained(steered) / explained(plain),
        "weight": steered.outcome_weight,
    }


def extra_scans(table, outcome):
    """With a sample of half of the rows, so that a fit has to scan."""
    fits = (
        Segmenter(SIZE, sample_size=len(table) // 2, **own).fit(table)
        for own in ({"outcome": outcome}, {"exclude": [outcome]})
    )
    return np.subtract(*(model.scans for model in fits))


def on_tables(folder, part, seeds):
    results = {}
    for subfolder in ("business", "panel"):
        for path in public_tables.paths(folder / subfolder, part):
            if outcome := OUTCOMES.get(name := public_tables.name_of(path)):
                table = public_tables.read(path).dropna(subset=outcome)
                own = pd.DataFrame([compared(table, outcome, seed) for seed in seeds]).mean()
                results[name] = {**own, "extra scans": extra_scans(table, outcome)}
    frame = pd.DataFrame(results).T
    frame.insert(4, "gap", frame["supervised"] - frame["steered"])
    frame.loc["mean"] = frame.mean()
    return frame


def simulated(n_rows, kind, is_real, rng):
    """Eight related columns and a category, with the outcome and each row's true mean of it."""
    columns = rng.normal(size=(n_rows, 8)) + rng.normal(size=(n_rows, 2)).repeat(4, axis=1)
    table = pd.DataFrame(columns, columns=list("abcdefgh"))
    table["group"] = rng.choice(list("ABCDEFGHIJ"), n_rows)
    signal = is_real * (0.5 * table["a"] + 0.8 * (table["f"] > 1))
    chance = 1 / (1 + np.exp((4.9 if kind == "rare" else 1.5) - signal))
    happens = rng.random(n_rows) < chance
    if kind == "amount":
        spread = 1.2
        return table.assign(y=happens * rng.lognormal(-(spread**2) / 2, spread, n_rows)), chance
    if kind == "weighted":
        table["w"] = rng.lognormal(0, 0.7, n_rows)
    return table.assign(y=happens), chance


def coverage(kind, is_real, weight, seeds):
    rows = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        table, _ = simulated(8000 if kind == "rare" else 2000, kind, is_real, rng)
        weighted = {"row_weights": "w"} if kind == "weighted" else {}
        model = Segmenter(SIZE, outcome="y", outcome_weight=weight, **weighted).fit(table)
        fresh, means = simulated(100_000, kind, is_real, rng)
        truth, lift = means.groupby(model.predict(fresh)).mean(), model.lift().sort_index()
        naive = model.lift(table).sort_index()
        rows.append(
            {
                "covered": truth.between(lift["low"], lift["high"]).mean(),
                "on the fitted rows": truth.between(naive["low"], naive["high"]).mean(),
                "said to differ": not any("beyond chance" in note for note in model.notes),
                "weight": model.outcome_weight,
            }
        )
    return pd.DataFrame(rows).mean()


def on_simulations(seeds):
    results = {
        (kind, "real" if is_real else "coin toss", weight or "chosen"): coverage(
            kind, is_real, weight, seeds
        )
        for kind in ("yes/no", "rare", "amount", "weighted")
        for is_real in (True, False)
        for weight in ((None, 1) if kind == "yes/no" else (None,))
    }
    return pd.DataFrame(results).T


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--tables", choices=public_tables.PARTS, default="aside")
    parser.add_argument("--intervals", action="store_true")
    parser.add_argument("--repeats", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    first = 0 if options.tables == "tuning" else 100
    seeds = range(first, first + (options.repeats or (100 if options.intervals else 5)))
    if options.intervals:
        results = on_simulations(seeds)
    elif options.data:
        results = on_tables(options.data, options.tables, seeds)
    else:
        parser.error("give --data or --intervals")
    print(results.round(3).to_string())


if __name__ == "__main__":
    main()
