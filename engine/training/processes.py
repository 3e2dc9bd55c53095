"""One training process, or several started by torchrun."""

import gc
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from engine.errors import first_line

Result = TypeVar("Result")

# The others wait while the first one encodes the images.
_PATIENCE = timedelta(hours=12)
_FROM_CUDA = re.compile("cuda|cudnn|cublas", re.IGNORECASE)


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1
    short_of_memory: bool = False

    @property
    def is_first(self) -> bool:
        """Only the first process writes files and messages."""
        return self.rank == 0

    @property
    def alone(self) -> "Processes":
        """For work that the first process does after the others have ended."""
        return replace(self, count=1)

    def wait_for_all(self) -> None:
        if self.count > 1:
            distributed.barrier()

    @contextmanager
    def first_goes_first(self) -> Iterator[None]:
        """For work whose result the first process caches, and the others then find."""
        if not self.is_first:
            self.wait_for_all()
        yield
        if self.is_first:
            self.wait_for_all()

    def sharing_gradients(self, module: nn.Module) -> nn.Module:
        if self.count == 1:
            return module
        # A batch with no labels for the text side leaves its projectors out.
        return DistributedDataParallel(module, find_unused_parameters=True)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def with_cpu_to_fall_back_on(
    job: Callable[[Processes], Result], processes: Processes, say: Callable[[str], None]
) -> Result:
    """The job must be one that carries on from its checkpoints."""
    try:
        return job(processes)
    except RuntimeError as error:
        if processes.device.type != "cuda" or processes.count > 1 or not _FROM_CUDA.search(str(error)):
            raise
        if isinstance(error, torch.OutOfMemoryError) and not processes.short_of_memory:
            say("The GPU is out of memory, so training carries on with recompute=true, which needs far less")
            processes = replace(processes, short_of_memory=True)
        else:
            say(f"CUDA failed ({first_line(error)}), so the CPU takes over")
            processes = replace(processes, device=torch.device("cpu"))
    gc.collect()  # the failed attempt's tensors
    return with_cpu_to_fall_back_on(job, processes, say)


@contextmanager
def joined() -> Iterator[Processes]:
    device = best_device()
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Processes(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
