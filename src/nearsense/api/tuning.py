"""`tune`: the cheapest noise level for each channel, or none."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from math import inf
from typing import Any

from nearsense.arrays import Ints
from nearsense.data.names import Columns
from nearsense.errors import InputError, check_choice, listed
from nearsense.evaluation.splits import Metric
from nearsense.hardware.files import missing_section, read_hardware
from nearsense.hardware.ladder import Ladders
from nearsense.hardware.mcu import Battery
from nearsense.hardware.sensors import Hardware, alternatives, place, spelt
from nearsense.learners.structure import given_parents
from nearsense.loading.sources import Source
from nearsense.model.memory import Memory, Size
from nearsense.results.front import Front
from nearsense.search.best_search import BestSearch
from nearsense.search.choice import unaffordable
from nearsense.search.ladder_space import LadderSpace
from nearsense.search.paper_search import PaperSearch
from nearsense.search.part_space import PartSpace
from nearsense.search.protocol import build_front, plan_for
from nearsense.search.request import Request
from nearsense.search.window_search import WindowSearch

log = logging.getLogger("nearsense")

METHODS = {"best": BestSearch, "paper": PaperSearch}
Tree = Mapping[str, str | None] | Sequence[int | None]


def tune(
    data: Source,
    *,
    hardware: Hardware = "generic",
    method: str = "best",
    network: str | Tree = "naive",
    max_flash: Size = None,
    max_ram: Size = None,
    rate_hz: float | None = None,
    window_s: float | None = None,
    hop_s: float | None = None,
    background: object = None,
    smoothing: int = 1,
    mcu: str | os.PathLike[str] = "stm32l031",
    battery_mah: float = Battery.capacity_mah,
    other_ua: float = Battery.other_ua,
    self_discharge: float = Battery.self_discharge,
    budgets: float | Sequence[float] | None = None,
    min_accuracy: float | None = None,
    test: Source | None = None,
    metric: Metric = "accuracy",
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Front:
    """Find the front of power against accuracy, over noise levels or a real part's modes.

    Parameters
    ----------
    data : Dataset, or anything that `load` reads
    hardware : str, path or list
        A noise ladder or a real part, built in or as a TOML file. Several parts are compared.
    method : "best" or "paper"
        "paper" searches for a Bayesian network. "best" also trains tables and hidden layers.
    network : "naive", "tan", mapping or sequence
        Your own tree maps a channel's name to its parent's, or lists each channel's parent index.
    max_flash, max_ram : int or str, optional
        Limits on a model's data, in bytes or such as "16kB". "best" has 32 kB of flash by default.
    rate_hz, window_s, hop_s : float, optional
        Cut recordings into windows, by default with no overlap. A time column can give the rate.
    background : label, optional
        The class that means "none of these", to count false alarms in.
    smoothing : int
        How many windows in a row must agree before the decision changes.
    mcu, battery_mah, other_ua, self_discharge
        With real parts: the microcontroller, the battery, the current of the rest of the device,
        and the share of its capacity that the battery loses in a year.
    budgets : float or list of float
        Ask for the best point whose power is at most each of these.
    min_accuracy : float, optional
        Ask for the cheapest point that reaches this. With neither, the front spans all powers.
    test : Dataset, or anything that `load` reads, optional
        Your own test set, in place of a split.
    metric : "accuracy" or "balanced"
        "balanced" is the mean of the classes' recalls.
    seed : int
        The same seed gives the same front for any `jobs`.
    jobs : int, optional
        By default, all cores.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then take the long jobs.
    """
    check_choice("method", method, list(METHODS))
    memory = Memory.of(max_flash, max_ram, is_trained=method == "best")
    windows = {"rate_hz": rate_hz, "window_s": window_s, "hop_s": hop_s, "smoothing": smoothing}
    request = Request.of(
        budgets,
        min_accuracy,
        metric,
        seed,
        jobs,
        scheduler=scheduler,
        background=background,
        **windows,
    )
    battery = Battery(capacity_mah=battery_mah, other_ua=other_ua, self_discharge=self_discharge)
    devices = alternatives(hardware)
    first = devices[0][0][0]
    is_real = read_hardware(first).sensor is not None
    if not is_real and len(devices) + len(devices[0]) > 2:
        raise InputError("Only real parts share a run. For ladders, compare runs with report.")
    options: dict[str, Any] = {"hardware": spelt(devices), "method": method} | memory.options
    if is_real and window_s is None:
        raise InputError(f"A real part such as {first} gives a stream of samples. Give `window_s`.")
    if window_s is not None and (method, network) != ("best", "naive"):
        raise InputError("Windows use trained models. Leave out `method` and `network`.")
    plan = plan_for(data, test, request, by_rows=method == "best")
    windowing, source = plan.training.windowing, plan.training.source
    if windowing and is_real:
        if (controller := read_hardware(mcu).mcu) is None:
            raise missing_section(mcu, "mcu", "`mcu`")
        placed = [place(device, source, windowing) for device in devices]
        read = {
            c for chips in placed for chip in chips for own in chip.channels.values() for c in own
        }
        if unread := [name for c, name in enumerate(windowing.channels) if c not in read]:
            log.warning("No part measures %s, so they stay off.", listed(unread))
        space = PartSpace(
            devices=placed,
            windowing=windowing,
            smoothing=smoothing,
            mcu=controller,
            battery=battery,
        )
        # Half is left for the rest of the firmware.
        halves = (512 * controller.flash_kb, 512 * controller.ram_kb)
        memory = memory.within(inf if max_flash else halves[0], inf if max_ram else halves[1])
        options |= {"mcu": controller.name, "battery": asdict(battery)} | memory.options
        return build_front(plan, WindowSearch(request, space, memory), options, "uA")
    ladders = Ladders.read(first, plan.training.recorded.channels)
    least = ladders.min_power()
    if min(request.budgets, default=least) < least:
        raise unaffordable(min(request.budgets), least)
    if windowing:
        search = WindowSearch(request, LadderSpace(ladders, windowing, smoothing), memory)
        return build_front(plan, search, options)
    if isinstance(network, str):
        check_choice("network", network, ("naive", "tan"))
    structure = network if isinstance(network, str) else _parents(network, plan.training.channels)
    options["network"] = structure if isinstance(structure, str) else structure.tolist()
    return build_front(plan, METHODS[method](request, ladders, structure, memory), options)


def _parents(tree: Tree, channels: Sequence[str]) -> Ints:
    if not isinstance(tree, Mapping):
        return given_parents(tree, len(channels))
    columns = Columns("network", channels)
    parents: list[int | None] = [None] * len(channels)
    for child, parent in tree.items():
        if parent is not None:
            index = channels.index(columns.find(child, "channel"))
            parents[index] = channels.index(columns.find(parent, "channel"))
    return given_parents(parents, len(channels))
