"""Folders of public tables, of which every third by name is set aside and never tuned on."""

import zlib

import numpy as np
import pandas as pd

PARTS = ("aside", "tuning", "all")


def paths(folder, part):
    every = sorted(path for path in folder.iterdir() if path.suffix in (".csv", ".gz", ".xlsx"))
    aside = every[1::3]
    return {"aside": aside, "tuning": [p for p in every if p not in aside], "all": every}[part]


def name_of(path):
    return path.name.partition(".")[0]


def read(path):
    """Of a workbook, the longest sheet."""
    if path.suffix == ".xlsx":
        return max(pd.read_excel(path, sheet_name=None).values(), key=len)
    table = pd.read_csv(path, na_values=[" "])
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if table[name].dropna().astype(str).str.fullmatch(r"\d{4}-\d\d-\d\d").all():
            table[name] = pd.to_datetime(table[name]).dt.date
        elif table[name].dropna().astype(str).str.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]+Z").all():
            table[name] = pd.to_datetime(table[name])
    return table


def less_two_columns(table, name, draw=0):
    rng = np.random.default_rng([zlib.crc32(name.encode()), draw])
    return table.drop(columns=table.columns[rng.choice(table.shape[1], 2, replace=False)])


def labelled(path):
    """The table and each row's group, which is -1 for a row that is not scored."""
    table = pd.read_csv(path)
    return table, pd.factorize(table.pop("label"))[0]
