"""The runtime of a real card, through CuPy. It is thin, since the emulation cannot stand in for it."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motes.backend.arguments import Block, working_type
from motes.backend.cubin import cubin_for, runtime_arguments, variant_of
from motes.backend.cuda_probe import INSTALL, REFUSAL
from motes.backend.memory import address_of
from motes.backend.runtime import Binding, Card
from motes.deck.errors import InputError

_OLDEST_CAPABILITY = 70


def card_of(array: object) -> int | None:
    """None if it is no CuPy array, as it cannot be unless CuPy has been imported."""
    cupy = sys.modules.get("cupy")
    return int(array.device.id) if cupy and isinstance(array, cupy.ndarray) else None


@contextmanager
def on_card(card: int) -> Iterator[int]:
    """Make a card the current one for a while. Gives the handle of its current stream."""
    import cupy

    with cupy.cuda.Device(card):
        yield cupy.cuda.get_current_stream().ptr


def _require_compiler_for(capability: int) -> None:
    """The assembler would stop with an internal error."""
    from cuda.bindings import nvrtc

    known = [each for each in nvrtc.nvrtcGetSupportedArchs()[1] if each >= _OLDEST_CAPABILITY]
    if capability not in known:
        raise InputError(
            f"{REFUSAL}the card has compute capability {capability / 10}, and the "
            f"installed compilers know some from {min(known) / 10} to {max(known) / 10}. motes[cuda12] takes "
            "cards from 7.0 on, and an up-to-date motes[cuda13] the newest."
        )


class CudaRuntime:
    name = "cuda"

    def __init__(self, node_rank: int) -> None:
        try:
            import cupy

            # With one card visible to each rank, as some launchers arrange, this is always card 0.
            self._device = cupy.cuda.Device(node_rank % cupy.cuda.runtime.getDeviceCount())
            self._device.use()
            self._cupy, self._capability = cupy, int(self._device.compute_capability)
            _require_compiler_for(self._capability)
            cupy.zeros(1).astype(np.float32).get()  # unlike a sum, needs CuPy's compiler and its headers
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{REFUSAL}CuPy does not start ({str(error).strip()}). {INSTALL}") from None
        facts = cupy.cuda.runtime.getDeviceProperties(self._device.id)
        # CuPy reads the UUID as a C string, which may run on past its end.
        name, identity = facts["name"].decode(), f"{self._device.pci_bus_id} {facts['uuid'][:16].hex()}"
        self.card = Card(name, identity, facts["multiProcessorCount"], facts["sharedMemPerBlockOptin"])
        self._functions: dict[tuple[object, str], Any] = {}

    def zeros(self, size: int, dtype: DTypeLike) -> Any:
        return self._cupy.zeros(size, dtype)

    def empty(self, size: int, dtype: DTypeLike) -> Any:
        return self._cupy.empty(size, dtype)

    def free_bytes(self) -> int:
        return int(self._device.mem_info[0] + self._cupy.get_default_memory_pool().free_bytes())

    def pinned(self, size: int) -> NDArray[np.uint8]:
        return np.frombuffer(self._cupy.cuda.alloc_pinned_memory(size), np.uint8, size)

    def mapped(self, size: int) -> tuple[NDArray[np.uint8], Any]:
        # With unified addressing, which every 64-bit system has, a card reaches pinned memory by its address.
        host = self.pinned(size)
        memory = self._cupy.cuda.UnownedMemory(address_of(host), size, host, self._device.id)
        return host, self._cupy.ndarray((size,), np.uint8, self._cupy.cuda.MemoryPointer(memory, 0))

    def queue_download(self, host: NDArray[Any], array: Any) -> None:
        array.data.copy_to_host_async(address_of(host), host.nbytes)

    def queue_upload(self, array: Any, host: NDArray[Any]) -> None:
        array.data.copy_from_host_async(address_of(host), host.nbytes)

    def event(self) -> Any:
        event = self._cupy.cuda.Event()
        event.record()
        return event

    def wait(self, event: Any) -> None:
        event.synchronize()

    def seconds_between(self, start: Any, end: Any) -> float:
        return float(self._cupy.cuda.get_elapsed_time(start, end)) / 1000

    def _function(self, binding: Binding) -> Any:
        key = binding.kernel, variant_of(binding)
        if key not in self._functions:
            cubin = cubin_for(binding, self._capability)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "kernel.cubin")
                path.write_bytes(cubin.code)
                self._functions[key] = self._cupy.RawModule(path=str(path)).get_function(cubin.entry)
        return self._functions[key]

    def load(self, binding: Binding) -> Callable[[int, int], None]:
        function = self._function(binding)
        threads, shared = binding.threads, binding.shared_bytes
        if shared > function.max_dynamic_shared_size_bytes:
            function.max_dynamic_shared_size_bytes = shared
        # The driver reads each parameter from its own slot, so one of four bytes may be passed in eight.
        block = Block(runtime_arguments(binding), working_type(binding.arguments))

        def queue(first: int, count: int) -> None:
            block.slots[:2] = first, count
            function((-(-count // threads),), (threads,), tuple(block.slots), shared_mem=shared)

        return queue
