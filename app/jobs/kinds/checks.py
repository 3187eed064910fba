"""What is checked of each kind of job at submission. Each check returns the job's own columns."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from app.access.principal import Principal
from app.datasets import store as dataset_store
from app.datasets.erased import Reach, link_user_column, narrowest, reach_of_choice
from app.db.schema import models
from app.errors import Conflict, Invalid
from app.jobs.kinds.shapes import (
    CompareRequest,
    DiagnoseRequest,
    EvaluateRequest,
    ListsRequest,
    ScoreRequest,
    SynthesizeRequest,
)
from app.jobs.kinds.stored_feedback import refuse_overlooked_ratings, train_on_feedback
from app.names import LIVE
from app.predictions.state import find_log
from app.registry.publish import check_task
from app.registry.records import check_family, find_launch, find_model, find_version, task_of
from app.registry.rules import find_rule
from app.settings import Settings
from models.catalog import FAMILIES
from models.errors import InputError
from models.features.inputs import Inputs
from models.insight.diagnosis import error_name
from models.networks.library import check_allowed
from models.retraining.names import match_names
from models.tables.columns import Profile
from models.tasks.params import refuse_unused
from models.tasks.recommend.recommender import RECOMMENDATION
from models.tasks.recommend.requests import RecommendRequest
from models.tasks.recommend.rules import split_filter
from models.tasks.reports import Report
from models.tasks.requests import DataRequest, JobRequest, TrainRequest, WeightedRequest
from models.tasks.tabular.predictor import HEADS

_SMALL_JOB_CELLS = 1_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class ScheduleCaller(Principal):
    """A schedule's key. It did not choose the request, which is copied from a version."""

    copied_version: int


@dataclass
class SubmitChecks:
    connection: sa.Connection
    settings: Settings
    principal: Principal
    model: str
    #: The family in the route, if it names one.
    family: str | None

    def train(self, request: TrainRequest) -> dict[str, Any]:
        connection, family = self.connection, FAMILIES[str(self.family)]
        model = connection.execute(models.select().where(models.c.name == self.model)).first()
        chosen = set(request.model_fields_set)
        launch, live = model and find_launch(connection, model.id), None
        if launch is not None:
            request.inherit({"items": launch.dataset_id, "item": launch.item})
        elif model is not None:
            request.inherit((live := find_version(connection, model, LIVE)).request)
        profiles = self._profiles(request)
        if isinstance(request, RecommendRequest):
            if not request.has_table:
                if model is not None:
                    check_task(connection, model, RECOMMENDATION.name, None)
                model_id = model.id if model else None
                profiles["dataset"] = train_on_feedback(connection, model_id, live, request)
            elif launch is not None:
                refuse_overlooked_ratings(connection, launch.model_id, request)
        profiles["dataset"] = profiles["dataset"].retyped(request.types)
        task = request.resolve(profiles, model.task if model else None)
        if model is not None:
            check_task(connection, model, task, getattr(request, "target", None))
        copied = None
        if isinstance(self.principal, ScheduleCaller):
            copied, chosen = self.principal.copied_version, set()
        for field, column in request.user_columns(profiles).items():
            # A table that is taken over from a version keeps the link that it has.
            is_new = field == "dataset" or field in chosen
            reach = self._reach(copied) if is_new else [self.model]
            self._link_user_column(request.dataset_ids()[field], profiles[field], column, reach)
        if base := request.base_version():
            name, wanted = base
            self.principal.require("train", name, takes_tokens=False)
            by = int(wanted) if wanted.isdecimal() and len(wanted) < 10 else wanted
            row = find_version(connection, find_model(connection, name), by)
            request.check_base(row.family, row.number, Report(**row.report), profiles["dataset"])
        limit = self.settings.max_model_weights
        variants = [request, *request.search_extremes(profiles)]
        refuse_unused([x.params for x in variants], request.situation(profiles, task))
        for variant in variants:
            for kind, network in variant.params.pretrained():
                check_allowed(kind, network, self.settings.allowed_networks[kind])
            if (needed := variant.weights_needed(profiles)) > limit:
                raise Invalid(
                    "model_too_large",
                    f"These params need about {needed:,} weights, and the limit is {limit:,}. "
                    "Choose a lower degree or size, or fewer features.",
                )
        cells = sum(profile.rows * len(profile.columns) for profile in profiles.values())
        small = cells <= _SMALL_JOB_CELLS and family.is_quick and request.search is None
        # A schedule's job has yet to find how many rows there are.
        small &= copied is None
        return {"family": family.name, "task": task, "express": small}

    def link_users(self, request: TrainRequest, dataset: sa.Row[Any], field: str) -> None:
        """For a schedule's job, before it reads an upload that is to stand for `field`."""
        assert isinstance(self.principal, ScheduleCaller)
        profile, reach = Profile(**dataset._mapping), self._reach(self.principal.copied_version)
        names = [x.name for x in profile.columns]
        columns = match_names(names, [getattr(request, "user", "user")])
        with suppress(InputError):
            columns = columns or {request.user_columns({"dataset": profile})["dataset"]: ""}
        for column in columns:
            self._link_user_column(
                dataset.id, profile, column, reach if field == "dataset" else [self.model]
            )

    def evaluate(self, request: EvaluateRequest) -> dict[str, Any]:
        columns = self._check_table_job(request, request.version, with_target=True)
        check_family(self.family, columns["family"], self.model, "evaluate")
        return columns

    def compare(self, request: CompareRequest) -> dict[str, Any]:
        first, second = (
            self._check_table_job(request, x, with_target=True) for x in request.versions
        )
        request.versions = [first["version"], second["version"]]
        return second

    def score(self, request: ScoreRequest) -> dict[str, Any]:
        kept = self._profiles(request)["dataset"].select(request.keep)
        request.keep = list(dict.fromkeys(column.name for column in kept))
        return self._check_table_job(request, request.version, with_target=False)

    def lists(self, request: ListsRequest) -> dict[str, Any]:
        model = find_model(self.connection, self.model)
        if model.task != RECOMMENDATION.name:
            raise Conflict("not_a_recommender", f"The model '{self.model}' does {model.task}.")
        for text in request.filter:
            split_filter(text)
        if request.rules is not None:
            find_rule(self.connection, model.id, request.rules)
        if request.version == LIVE and find_launch(self.connection, model.id):
            return {"family": "", "task": model.task}
        return self._version(request.version)[0]

    def diagnose(self, request: DiagnoseRequest) -> dict[str, Any]:
        columns, report = self._version(request.version)
        model = find_model(self.connection, self.model)
        if find_version(self.connection, model, columns["version"]).job_id is None:
            raise Conflict(
                "not_diagnosable", "An imported version has no dataset to be diagnosed on."
            )
        error = error_name(columns["task"], report, request.baseline is not None)
        if error == "error_rate" and (request.baseline or 0) > 1:
            raise Invalid("invalid_request", "`baseline` is a share of wrong answers, from 0 to 1.")
        return columns

    def log_dataset(self, request: JobRequest) -> dict[str, Any]:
        find_log(self.connection, self.model)
        return self._version(LIVE)[0]

    def synthesize(self, request: SynthesizeRequest) -> dict[str, Any]:
        request.resolve(self._profiles(request))
        if request.append_to is not None:
            dataset_store.find_appendable(self.connection, request.append_to, self.principal)
        return {"family": "", "task": "classification"}

    def _version(self, wanted: int | str) -> tuple[dict[str, Any], Report]:
        model = find_model(self.connection, self.model)
        row = find_version(self.connection, model, wanted)
        columns = {"family": row.family, "task": task_of(model, row), "version": row.number}
        return columns, Report(**row.report)

    def _check_table_job(
        self, request: DataRequest, wanted: int | str, with_target: bool
    ) -> dict[str, Any]:
        """For a job that runs a version over a table."""
        (columns, report), profiles = self._version(wanted), self._profiles(request)
        profile = profiles["dataset"]
        names = Inputs(report.inputs).match((x.name for x in profile.columns), "The table")
        if with_target:
            profile.select(report.targets() + report.evaluation_columns)
        if isinstance(request, WeightedRequest) and request.weight is not None:
            if not ((head := HEADS.get(columns["task"])) and head.is_supervised):
                detail = f"`weight` is for models that predict a target, not for {columns['task']}."
                raise Invalid("invalid_request", detail)
            request.resolve_weight(profile)
        if report.feedback is not None:
            reach = self._reach(columns["version"])
            self._link_user_column(request.dataset_ids()["dataset"], profile, names[0], reach)
        return columns | {"express": profile.rows * len(profile.columns) <= _SMALL_JOB_CELLS}

    def _profiles(self, request: JobRequest) -> dict[str, Profile]:
        return {
            field: Profile(**dataset_store.find(self.connection, dataset, self.principal)._mapping)
            for field, dataset in request.dataset_ids().items()
        }

    def _reach(self, version: int | None) -> Reach:
        """The reach of a new link to a user column.

        `version` is given where the column's name comes from that version and not from the caller.
        """
        if version is None:
            return self.principal.models
        row = find_version(self.connection, find_model(self.connection, self.model), version)
        return narrowest(self.principal.models, reach_of_choice(self.connection, self.model, row))

    def _link_user_column(self, dataset: str, profile: Profile, column: str, reach: Reach) -> None:
        position = [x.name for x in profile.columns].index(column)
        link_user_column(self.connection, dataset, self.model, position, reach)
