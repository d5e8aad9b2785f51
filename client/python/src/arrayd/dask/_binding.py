"""Gives each worker its daemon, and finds the workers whose daemons answer."""

import inspect
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from distributed import Client, Scheduler, stealing

from .._connection import connect
from .._errors import DeniedError, InvalidError, UnavailableError
from . import _worker
from ._worker import Binding, Key, Report

_RETRY_INTERVAL = 0.25


def bind(
    client: Client,
    addresses: str | Iterable[str] | Mapping[Any, str] | None = None,
    **options: Any,
) -> dict[str, str]:
    """Gives a daemon to every worker, now and as they join.

    `addresses` are shared out evenly, or map workers' names to addresses. Without them, each worker
    uses its own `ARRAYD_CONNECT`. `options` go to `arrayd.connect`, on the workers.

    Returns the daemon's address for each worker, by name, that reaches one. It warns of those that
    do not, and raises if none does.
    """
    inspect.signature(connect).bind(None, **options)
    install(client, Binding(_checked(addresses), options, replace=True))
    reports = list(_survey(client).values())
    failed = [report for report in reports if report.error]
    if failed and len(failed) == len(reports):
        raise _no_daemon(failed)
    for report in failed:
        if report.address:
            warnings.warn(_describe(report), RuntimeWarning, stacklevel=2)
    return {r.name: r.address for r in reports if r.address and not r.error}


def _checked(addresses: Any) -> list[str] | dict[str, str] | None:
    if addresses is None:
        return None
    named = isinstance(addresses, Mapping)
    given = addresses.values() if named else addresses
    listed = [given] if isinstance(given, str) else list(given)
    if not listed:
        raise InvalidError("addresses is empty; expected one for each daemon, or None")
    for address in listed:
        if not isinstance(address, str):
            raise TypeError(f"an address is a string such as 'unix:PATH', not {address!r}")
    return dict(zip(map(str, addresses), listed, strict=True)) if named else listed


def install(client: Client, binding: Binding) -> None:
    if client.asynchronous:
        raise InvalidError("arrayd.dask needs a blocking Client, not one with asynchronous=True")
    client.run_on_scheduler(_forbid_stealing)  # type: ignore[no-untyped-call]
    client.register_plugin(binding)


def _forbid_stealing() -> None:
    """An idle worker would take queries away from their data, and loads that it has no daemon for.

    Strict `workers=` would stop that too, but would strand the tasks when their worker died.
    """
    stealing.fast_tasks.update((_worker.LOAD, _worker.QUERY))


def stranded(client: Client, keys: list[Any]) -> list[Key]:
    """The loads that Dask will never run.

    One that finds no worker at all waits for those that it named, despite `allow_other_workers`.
    """
    return list(client.run_on_scheduler(_stranded, keys))  # type: ignore[no-untyped-call]


def _stranded(keys: list[Any], dask_scheduler: Scheduler) -> list[Any]:
    return [
        task.key
        for task in map(dask_scheduler.tasks.get, keys)
        if task
        and task.state == "no-worker"
        and dask_scheduler.workers.keys().isdisjoint(task.worker_restrictions or ())
    ]


def usable_workers(client: Client, wait: float) -> list[str]:
    """The workers whose daemons answer. If there are none, it gives them `wait` seconds."""
    deadline = time.monotonic() + wait
    while True:
        reports = _survey(client)
        if usable := [worker for worker, report in reports.items() if not report.error]:
            return usable
        error = _no_daemon(list(reports.values()))
        if not isinstance(error, UnavailableError) or time.monotonic() >= deadline:
            raise error
        time.sleep(_RETRY_INTERVAL)


def _survey(client: Client) -> dict[str, Report]:
    reports = _ask(client, {})
    offers = _share_out(reports)
    return _ask(client, offers) if offers else reports


def _ask(client: Client, offers: dict[str, str]) -> dict[str, Report]:
    """A worker that is just starting or dying fails to reply, and is left out."""
    replies = client.run(_worker.report, offers, on_error="ignore")
    return dict(sorted(replies.items(), key=lambda pair: (len(pair[1].name), pair[1].name)))


def _share_out(reports: dict[str, Report]) -> dict[str, str]:
    """Evenly on each host first, because a Unix socket's path is another daemon on each."""
    on_host = Counter((report.host, report.address) for report in reports.values())
    in_all = Counter(report.address for report in reports.values())
    offers = {}
    for worker, report in reports.items():
        if report.choices:
            host = report.host
            _, _, place = min(
                (on_host[host, a], in_all[a], i) for i, a in enumerate(report.choices)
            )
            address = offers[worker] = report.choices[place]
            on_host[host, address] += 1
            in_all[address] += 1
    return offers


def _describe(report: Report) -> str:
    return f"worker {report.name}: {report.error}"


def _no_daemon(reports: list[Report]) -> Exception:
    """It is an `UnavailableError` unless waiting cannot help."""
    causes = "".join(f"\n  {_describe(r)}" for r in reports) or ": the cluster has no workers"
    message = f"no worker can reach a daemon{causes}"
    for kind in (DeniedError, InvalidError):
        if reports and all(isinstance(report.error, kind) for report in reports):
            return kind(message)
    return UnavailableError(message)
