"""The Python client of fitserve.

client = Client(url, key)
version = client.train("churn", frame, target="Churn")
client.predict("churn", frame)
"""

from fitserve.client import AsyncClient, Client
from fitserve.errors import (
    ApiError,
    Conflict,
    FitserveError,
    Forbidden,
    InvalidRequest,
    JobCancelled,
    JobFailed,
    NotFound,
    RateLimited,
    ServerError,
    TooLarge,
    Unauthorized,
    Unreachable,
)
from fitserve.results import Dataset, ItemList, Job, Record, Version

__all__ = [
    "ApiError",
    "AsyncClient",
    "Client",
    "Conflict",
    "Dataset",
    "FitserveError",
    "Forbidden",
    "InvalidRequest",
    "ItemList",
    "Job",
    "JobCancelled",
    "JobFailed",
    "NotFound",
    "RateLimited",
    "Record",
    "ServerError",
    "TooLarge",
    "Unauthorized",
    "Unreachable",
    "Version",
]
