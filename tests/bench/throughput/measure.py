"""Measures one case: the daemon's times, whether it is right, and the peers' times."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.device import Device
from harness.record import Json, describe_error
from harness.timing import median_seconds
from peers.attempt import Attempt, Peer
from throughput.case import Case, Outputs
from throughput.reference import Reference, disagreement
from throughput.subject import Subject

PEER_BUDGET_SECONDS = 0.05


@dataclass
class Bench:
    device: Device
    subject: Subject | None
    peers: list[Peer]
    copy_rate: float
    check: bool
    budget: float

    def measure(self, make: Callable[[], Case]) -> Json:
        """Never raises: a failure is the row's `error`, or its peer's."""
        row: Json = {"peers": []}
        try:
            case = make()
            expected = Reference(self.device).expected(case) if self.check else {}
        except Exception as error:  # noqa: BLE001
            return row | {"error": f"in the benchmark: {describe_error(error)}"}
        if self.subject:
            self.device.trim()
            try:
                self._time_daemon(self.subject, case, row)
                self._check_daemon(self.subject, case, expected, row)
            except Exception as error:  # noqa: BLE001
                row["error"] = describe_error(error) + self.subject.recover(error)
        for peer in self.peers:
            try:
                self.device.trim()
                for attempt in case.apply(peer) or ():
                    row["peers"].append(self._time_peer(peer, attempt, case, expected))
            except Exception as error:  # noqa: BLE001
                row["peers"].append({"name": peer.name, "error": describe_error(error)})
        return row

    def _time_daemon(self, subject: Subject, case: Case, row: Json) -> None:
        moved = subject.load(case)
        if grouping := case.grouping():
            seconds = subject.first_call_seconds(grouping, self.budget / 3)
            row["first_ms"] = seconds * 1e3
            row["first_share"] = moved / seconds / 1e9 / self.copy_rate
        seconds = subject.later_call_seconds(self.budget)
        rate = moved / seconds / 1e9
        row.update(bytes=moved, ms=seconds * 1e3, gbps=rate, share=rate / self.copy_rate)

    def _check_daemon(self, subject: Subject, case: Case, expected: Outputs, row: Json) -> None:
        row["checked"] = self.check
        for name, got in subject.results() if self.check else ():
            if fault := disagreement(self.device.xp, case, got, expected[name]):
                row["error"] = f"WRONG: {name} {fault}"

    def _time_peer(self, peer: Peer, attempt: Attempt, case: Case, expected: Outputs) -> Json:
        entry: Json = {"name": f"{peer.name} {attempt.mode}".strip(), "lacks": attempt.lacks}
        try:
            result = attempt.run()
            if self.check:
                got = (attempt.read or peer.read)(result)
                wanted = expected[attempt.output]
                if fault := disagreement(self.device.xp, case, got, wanted):
                    entry["differs"] = fault
                del got
            del result
            seconds = median_seconds(lambda: self.device.seconds(attempt.run), PEER_BUDGET_SECONDS)
            entry["ms"] = seconds * 1e3
        except Exception as error:  # noqa: BLE001
            entry["error"] = describe_error(error)
        self.device.give_back(peer.release)
        return entry
