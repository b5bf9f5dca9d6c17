"""`tune`: the cheapest noise level for each channel, or mode for a real part."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import product

from nearsense.api.assembly import front_of
from nearsense.api.front import Front
from nearsense.api.microphones import MicrophoneOptions, built_in_microphones, named_microphones
from nearsense.api.preparation import WindowOptions, read_and_split
from nearsense.arrays import Ints
from nearsense.data.dataset import Dataset
from nearsense.data.gravity import gravity_problem
from nearsense.data.names import Columns
from nearsense.data.sound import is_sound
from nearsense.errors import InputError, check_choice, listed
from nearsense.evaluation.choice import unaffordable
from nearsense.evaluation.metrics import Metric
from nearsense.evaluation.splits import Split
from nearsense.hardware.battery import Battery
from nearsense.hardware.binding import DeviceParts, Hardware, bind, format_devices, parse_devices
from nearsense.hardware.board import Board
from nearsense.hardware.bus import Bus
from nearsense.hardware.files import missing_section, read_hardware
from nearsense.hardware.ladder import Ladders
from nearsense.hardware.mcu import McuSection
from nearsense.hardware.sensor_part import SensorSection
from nearsense.hardware.spread import DEFAULT_TILT_DEG
from nearsense.learners.naive_bayes import NaiveBayes
from nearsense.learners.registry import searched_learners
from nearsense.learners.structure import given_parents
from nearsense.learners.tan import Tan
from nearsense.loading.loader import load
from nearsense.loading.sources import Source
from nearsense.model.memory import Memory, Size
from nearsense.pipeline.selection import Procedure
from nearsense.pipeline.testing import run_pipeline
from nearsense.search.base import Search
from nearsense.search.budgets import BudgetSearch
from nearsense.search.ladder_space import LadderSpace
from nearsense.search.options import SearchOptions, checked_jobs
from nearsense.search.paper import PaperSearch
from nearsense.search.part_space import PartSpace
from nearsense.search.space import ConfigSpace
from nearsense.search.windows import WindowSearch

log = logging.getLogger("nearsense")

METHODS = ("best", "paper")
NETWORKS = ("naive", "tan")
DEFAULT_LADDER = "generic"
DEFAULT_WINDOW_LADDER = "low-noise"
DEFAULT_MCU = "stm32l031"
DEFAULT_AUDIO_MCU = "stm32l452"
BYTES_PER_KB = 1024
# The rest of a microcontroller's memory is left for the user's firmware.
MODEL_SHARE_OF_MCU = 0.5
type Tree = Mapping[str, str | None] | Sequence[int | None]


def tune(
    data: Source,
    *,
    hardware: Hardware | None = None,
    method: str = "best",
    network: str | Tree = "naive",
    max_flash: Size = None,
    max_ram: Size = None,
    rate_hz: float | None = None,
    window_s: float | None = None,
    hop_s: float | None = None,
    background: object = None,
    smoothing: int = 1,
    mcu: str | os.PathLike[str] | None = None,
    bus: str = "spi",
    pull_up_ohms: float | None = None,
    battery_mah: float = Battery.capacity_mah,
    other_ua: float = Battery.other_ua,
    self_discharge: float = Battery.self_discharge,
    shelf_life_years: float = Battery.shelf_life_years,
    tilt_deg: float = DEFAULT_TILT_DEG,
    full_scale_db_spl: float | None = None,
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
    hardware : str, path or list, optional
        A noise ladder or a real part, built in or as a TOML file. Several parts are compared.
        By default the ladder "generic", for windows "low-noise", and for sound the microphones.
    method : "best" or "paper"
        "paper" searches for a Bayesian network. "best" also trains tables and hidden layers.
    network : "naive", "tan", mapping or sequence
        Your own tree maps a channel's name to its parent's, or lists each channel's parent index.
    max_flash, max_ram : int or str, optional
        Limits on a model's data, in bytes or such as "16kB". "best" has 32 kB of flash by default.
    rate_hz, window_s, hop_s : float, optional
        Cut recordings into windows, by default with no overlap. A time column can give the rate.
        Clips of one gesture or word get a window each, unless `window_s` is 0. For other
        recordings and a real part, a few lengths are tried if none is given.
    background : label, optional
        The class that means "none of these", to count false alarms in.
    smoothing : int
        How many windows in a row must agree before the decision changes.
    mcu : str or path, optional
        With real parts: the microcontroller. By default "stm32l031", or for a microphone
        "stm32l452".
    bus : str
        With real parts: "spi" at 8 MHz or "i2c" at 400 kHz, or with a clock, such as "i2c:100k".
    pull_up_ohms : float, optional
        Those of I2C, by default 4,700.
    battery_mah, other_ua, self_discharge, shelf_life_years
        With real parts: the battery, the current of the rest of the device, the share of its
        capacity that the battery loses in a year, and the longest that it lasts.
    tilt_deg : float
        With real parts: the standard deviation of each board's mounting, about each axis.
    full_scale_db_spl : float, optional
        With microphones: the level of a sine that just fills the recordings' range. By default
        90 dB SPL, which puts ordinary recordings of speech at the level of conversation.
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
    check_choice("method", method, METHODS)
    memory = Memory.of(max_flash, max_ram, is_trained=method == "best")
    search_options = SearchOptions.of(budgets, min_accuracy, metric, seed)
    n_jobs = checked_jobs(jobs)
    battery = Battery(
        capacity_mah=battery_mah,
        other_ua=other_ua,
        self_discharge=self_discharge,
        shelf_life_years=shelf_life_years,
    )
    has_default_models = (method, network) == ("best", "naive")
    is_hardware_given = hardware is not None
    if hardware is None:
        data = load(data)
        hardware = DEFAULT_LADDER
        if has_default_models and window_s != 0 and is_sound(data):
            hardware = built_in_microphones(_read_mcu(mcu or DEFAULT_AUDIO_MCU))
    devices = parse_devices(hardware)
    options: dict[str, object] = {"hardware": format_devices(devices), "method": method}
    board = None
    has_motion_options = (tilt_deg, bus, pull_up_ohms) != (DEFAULT_TILT_DEG, "spi", None)
    microphones = None
    if named_microphones(devices):
        if has_motion_options:
            raise InputError("A microphone has no `tilt_deg`, `bus` or `pull_up_ohms`. Omit them.")
        board = Board(mcu=_read_mcu(mcu or DEFAULT_AUDIO_MCU), battery=battery)
        data = load(data)
        microphones = MicrophoneOptions.of(devices, data, full_scale_db_spl)
        memory = _within_mcu(memory, board.mcu, max_flash, max_ram, 0)
        options |= _board_options(board) | {"full_scale_db_spl": microphones.full_scale_db_spl}
    elif full_scale_db_spl is not None:
        raise InputError(
            "`full_scale_db_spl` is for microphones. Give one as `hardware`, or leave it out."
        )
    elif sensors := _real_sensors(devices):
        board = Board(
            mcu=_read_mcu(mcu or DEFAULT_MCU),
            bus=Bus.of(bus, pull_up_ohms, sensors),
            battery=battery,
            tilt_deg=float(tilt_deg),
        )
        init_data_bytes = max(sensor.init_data_bytes for sensor in sensors)
        memory = _within_mcu(memory, board.mcu, max_flash, max_ram, init_data_bytes)
        options |= _board_options(board) | {"bus": str(board.bus), "tilt_deg": board.tilt_deg}
    elif has_motion_options:
        raise InputError(
            "`tilt_deg`, `bus` and `pull_up_ohms` are for real parts. Give one as `hardware`, or "
            "leave them out."
        )
    if not has_default_models:
        if window_s or board:
            raise InputError("Windows use trained models. Leave out `method` and `network`.")
        window_s = 0
    windows = WindowOptions(
        rate_hz=rate_hz,
        window_s=window_s,
        hop_s=hop_s,
        background=background,
        smoothing=smoothing,
        is_for_real_part=board is not None,
    )

    split = read_and_split(data, test, windows, search_options.seed)
    training = split.training
    learners = searched_learners(memory)
    searches: list[Search]
    if training.windowing is not None:
        space: ConfigSpace
        if board is None:
            if not is_hardware_given:
                options["hardware"] = DEFAULT_WINDOW_LADDER
                devices = parse_devices(DEFAULT_WINDOW_LADDER)
            space = LadderSpace(_read_ladders(devices, training, search_options))
        elif microphones:
            space = microphones.space(training.windowing, board)
        else:
            space = _part_space(devices, split, board)
        searches = [WindowSearch(options=search_options, space=space, learners=learners)]
    else:
        ladders = _read_ladders(devices, training, search_options)
        bayes, options["network"] = _bayesian_learner(network, training.channels, memory)
        searches = [PaperSearch(options=search_options, ladders=ladders, learner=bayes)]
        if method == "best":
            searches += [BudgetSearch(options=search_options, ladders=ladders, learners=learners)]

    procedure = Procedure(
        searches=searches,
        options=search_options,
        memory=memory,
        windowings=windows.windowings(training) if training.windowing else (),
    )
    outcome = run_pipeline(split, procedure, n_jobs, scheduler)
    options |= windows.saved(outcome.data.dataset.windowing) | memory.options
    return front_of(outcome, search_options, options, "relative" if board is None else "uA")


def _real_sensors(devices: Sequence[DeviceParts]) -> list[SensorSection]:
    """Return every part of the devices, or nothing for a ladder."""
    sensors = [read_hardware(name).sensor for device in devices for name, _ in device]
    if sensors[0] is None and len(sensors) > 1:
        raise InputError("Only real parts share a run. For ladders, compare runs with report.")
    return list(filter(None, sensors))


def _board_options(board: Board) -> dict[str, object]:
    return {
        "mcu": board.mcu.name,
        "supply_v": board.mcu.supply_v,
        "stand_in_for": board.mcu.actual_core,
        "battery": asdict(board.battery),
    }


def _read_mcu(mcu: str | os.PathLike[str]) -> McuSection:
    section = read_hardware(mcu).mcu
    if section is None:
        raise missing_section(mcu, "mcu", "`mcu`")
    return section


def _within_mcu(
    memory: Memory, mcu: McuSection, max_flash: Size, max_ram: Size, init_data_bytes: int
) -> Memory:
    """The user's own limits stand, even above our share."""
    free_flash_bytes = BYTES_PER_KB * mcu.flash_kb - init_data_bytes
    flash_bytes = math.inf if max_flash else MODEL_SHARE_OF_MCU * free_flash_bytes
    ram_bytes = math.inf if max_ram else MODEL_SHARE_OF_MCU * BYTES_PER_KB * mcu.ram_kb
    return memory.within(flash_bytes, ram_bytes)


def _part_space(devices: Sequence[DeviceParts], split: Split, board: Board) -> PartSpace:
    training = split.training
    assert training.windowing is not None
    bound = [bind(device, training) for device in devices]
    sites = {
        tuple(axis.channel for axis in binding.axes.get("accelerometer", ()))
        for device in bound
        for binding in device
    }
    for axes, dataset in product(sorted(sites - {()}), dict.fromkeys([training, split.test])):
        if problem := gravity_problem(dataset, axes):
            raise InputError(f"{dataset.source}: {problem}")
    read = {channel for device in bound for binding in device for channel in binding.channels}
    if unread := [name for channel, name in enumerate(training.channels) if channel not in read]:
        log.warning("No part measures %s, so they stay off.", listed(unread))
    return PartSpace(devices=bound, windowing=training.windowing, board=board)


def _read_ladders(
    devices: Sequence[DeviceParts], training: Dataset, options: SearchOptions
) -> Ladders:
    ladders = Ladders.read(devices[0][0][0], training.channels)
    min_power = ladders.min_power()
    if min(options.budgets, default=min_power) < min_power:
        raise unaffordable(min(options.budgets), min_power)
    return ladders


def _bayesian_learner(
    network: str | Tree, channels: Sequence[str], memory: Memory
) -> tuple[NaiveBayes, str | list[int]]:
    """Return the learner of the paper's search, and the network as `front.json` keeps it."""
    if isinstance(network, str):
        check_choice("network", network, NETWORKS)
        return (NaiveBayes if network == "naive" else Tan)(memory=memory), network
    parents = _parents(network, channels)
    return Tan(memory=memory, parents=parents), parents.tolist()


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
