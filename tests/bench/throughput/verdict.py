"""Whether a measured row meets its target. The console and the report both ask here."""

from dataclasses import dataclass, replace

from harness.record import Json

# At most 5% slower.
LEVEL = 1 / 1.05

# An H200 has faster memory than an H100 for the same multiprocessors, so its shares may be lower.
H200_ALLOWANCE = 0.05


@dataclass(frozen=True)
class Target:
    """Shares of the copy rate, and a speed relative to the peers whose names start with `rival`."""

    share: float = 0
    first_share: float = 0
    rival: str | None = None
    speed: float = 0

    def on(self, device: str) -> "Target":
        if "H200" not in device or not self.share:
            return self
        return replace(self, share=round(self.share - H200_ALLOWANCE, 2))

    def __str__(self) -> str:
        if self.rival is not None:
            return f"{self.speed:.2f}x {self.rival or 'best peer'}"
        first = f", first {self.first_share:.0%}" if self.first_share else ""
        return f"{self.share:.0%}{first}"


CPU_TARGET = Target(rival="", speed=1)


def best_peer(row: Json, prefix: str = "", same_guarantees: bool = False) -> Json | None:
    peers: list[Json] = [
        peer
        for peer in row["peers"]
        if "ms" in peer
        and peer["name"].startswith(prefix)
        and not (same_guarantees and peer["lacks"])
    ]
    return min(peers, key=lambda peer: peer["ms"], default=None)


def speed_against(row: Json, peer: Json) -> float:
    """Above 1, arrayd is the faster."""
    return float(peer["ms"] / row["ms"])


def verdict(row: Json) -> str:
    """`met`, `missed` with what was missed, or `open` while the rival has not been timed."""
    target = Target(**row["target"])
    rival = None if target.rival is None else best_peer(row, target.rival)
    equal = best_peer(row, same_guarantees=True)
    missed = {
        "share": row["share"] < target.share,
        "first": row.get("first_share", 1) < target.first_share,
        "peer": (rival and speed_against(row, rival) < target.speed)
        or (equal and speed_against(row, equal) < LEVEL),
    }
    if any(missed.values()):
        return "missed " + ",".join(what for what, is_missed in missed.items() if is_missed)
    return "open" if target.rival is not None and rival is None else "met"
