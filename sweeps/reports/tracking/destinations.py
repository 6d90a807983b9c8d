"""Where runs go: W&B's service, or files for `wandb sync`. Each is asked what it holds, and is believed."""

import shutil
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

import wandb
from wandb.errors import AuthenticationError
from wandb.sdk.lib import wbauth

from sweeps.record.store import Record
from sweeps.reports.tracking.contents import REVISION, Contents, Revisions, Tracked, group_name
from sweeps.reports.tracking.dashboard import save_dashboard
from sweeps.reports.tracking.project import Project
from sweeps.reports.tracking.upload import uploaded
from uda_core.errors import InputError
from uda_core.files import write_whole

_SECONDS_TO_CHECK_LOGIN = 2
_RUNS_A_PAGE = 200
_HOW_TO_LOG_IN = "run `wandb login`, set WANDB_API_KEY, or set WANDB_MODE=offline"


class Service:
    def __init__(self, project: Project, settings: wandb.Settings) -> None:
        self._named = project
        self._settings = settings

    def check_login(self) -> None:
        """Only a missing or rejected login is the user's to mend. A silent service may yet wake up."""
        host = self._settings.base_url
        try:
            found = wbauth.authenticate_session(host=host, source="uda-sweep", prompt=False)
        except AuthenticationError as error:
            raise InputError(f"{error} To use W&B, {_HOW_TO_LOG_IN}") from None
        if not found:
            raise InputError(f"there is no W&B login for {host}; {_HOW_TO_LOG_IN}")
        with suppress(ConnectionError):
            self._api(_SECONDS_TO_CHECK_LOGIN)

    def _api(self, seconds: int | None = None) -> wandb.Api:
        """A new one each time, because it remembers its answers."""
        host = self._settings.base_url
        try:
            return wandb.Api(timeout=seconds)
        except AuthenticationError as error:  # Raised whatever went wrong.
            response = getattr(error.__cause__, "response", None)
            if response and response.http_status == HTTPStatus.UNAUTHORIZED:
                raise InputError(f"{host} rejects the W&B login; {_HOW_TO_LOG_IN}") from None
            raise ConnectionError(f"{host} gives no proper answer") from None

    @cached_property
    def _project(self) -> Project:
        entity = self._named.entity or self._settings.entity or self._api().default_entity
        return replace(self._named, entity=entity)

    def revisions(self, record: Record) -> Revisions:
        runs = self._api().runs(
            str(self._project), {"group": group_name(record)}, per_page=_RUNS_A_PAGE, lazy=False
        )
        try:
            return {run.id: run.summary_metrics.get(REVISION, "") for run in runs}
        except ValueError:  # There is no such project yet.
            return {}

    def send(self, run: Tracked) -> None:
        with uploaded(run, self._project):
            pass

    def save_dashboard(self, contents: Contents) -> str:
        return save_dashboard(contents, self._settings.app_url, self._project)


class Files:
    """A folder for each run, with all of its history: `wandb sync` cannot join pieces of one run."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def folder(self, record: Record) -> Path:
        return record.folder / "wandb" / quote(str(self._project), safe="")

    def revisions(self, record: Record) -> Revisions:
        return {
            path.parent.name.removeprefix("offline-run-"): path.read_text()
            for path in self.folder(record).glob(f"*/{REVISION}")
        }

    def send(self, run: Tracked) -> None:
        folder = self.folder(run.record) / f"offline-run-{run.id}"
        with uploaded(run, self._project) as log:
            # With the old folder goes the mark that `wandb sync` left on it.
            shutil.rmtree(folder, ignore_errors=True)
            write_whole(folder / log.name, log.read_bytes())
        write_whole(folder / REVISION, run.revision)


def open_destination(project: Project) -> Service | Files:
    """The one that the user's W&B settings ask for."""
    try:
        settings = wandb.setup().settings
    except ValueError as error:
        raise InputError(f"a W&B setting is wrong: {' '.join(str(error).split())}") from None
    if settings.mode in ("offline", "dryrun"):
        return Files(project)
    if settings.mode not in ("online", "run"):
        raise InputError(f"--wandb needs W&B's mode to be online or offline, not {settings.mode}")
    service = Service(project, settings)
    service.check_login()
    return service
