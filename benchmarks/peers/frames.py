"""Read a benchmark table for a peer, cleaned as its user would have to by hand."""

import csv

import pandas as pd


def read_frame(path, target, has_header):
    options = {
        "skipinitialspace": True,
        "na_values": ["?"],
        "header": 0 if has_header == "True" else None,
    }
    if "SMS" in path:
        options |= {"sep": "\t", "quoting": csv.QUOTE_NONE, "na_filter": False}
    frame = pd.read_csv(path, **options)
    if has_header != "True":
        frame.columns = [f"column_{i + 1}" for i in frame.columns]
    frame = frame.drop(columns="customerID", errors="ignore")
    return frame.drop(columns=target), frame[target]
