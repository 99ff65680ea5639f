"""ONNX Runtime, used one way on every device: bound inputs and outputs that stay where they are."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort

from tcops.errors import TcopsError

Tensor: TypeAlias = np.ndarray | ort.OrtValue
_PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "webgpu": "WebGpuExecutionProvider",
}
_FATAL_ONLY = 4
_CUDA_REMEDY = (
    "It needs an NVIDIA GPU with a driver for CUDA 13 (check with nvidia-smi), and the CUDA and cuDNN "
    "libraries: install tcops with its cuda extra (uv sync --extra cuda). If both onnxruntime and "
    "onnxruntime-gpu are installed, uninstall both and install onnxruntime-gpu alone."
)


def text_graph(body: str) -> onnx.ModelProto:
    """A graph from ONNX's text syntax."""
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18]>\n' + body)


@cache
def _webgpu_adapter() -> object:
    try:
        import onnxruntime_ep_webgpu as plugin
    except ImportError:
        raise TcopsError("the webgpu device needs tcops's webgpu extra: uv sync --extra webgpu") from None
    ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    for adapter in ort.get_ep_devices():
        if adapter.ep_name == plugin.get_ep_name():
            return adapter
    raise TcopsError("WebGPU found no adapter; it needs a Vulkan, Metal or Direct3D 12 driver")


class Session:
    """A graph on a device. `frugal` selects the memory settings that FuXi's authors use on a GPU."""

    def __init__(self, graph: Path | onnx.ModelProto, device: str, *, frugal: bool = False) -> None:
        options = ort.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        # Idle threads would otherwise spin on the cores that the tracker and other graphs need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # On a CPU the pool stays: without it, a long run's aligned blocks fragment the heap by gigabytes.
        if frugal and device != "cpu":
            options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
            options.intra_op_num_threads = 1
        providers: list[object] | None = [_PROVIDERS["cpu"]]
        if device == "cuda":
            # TF32 has too few digits for a spectral transform.
            tuning = {"arena_extend_strategy": "kSameAsRequested"} if frugal else {"use_tf32": "0"}
            providers = [(_PROVIDERS["cuda"], tuning), _PROVIDERS["cpu"]]
        elif device == "webgpu":
            options.add_provider_for_devices([_webgpu_adapter()], {})
            providers = None
        model = str(graph) if isinstance(graph, Path) else graph.SerializeToString()
        try:
            self._session = ort.InferenceSession(model, options, providers, enable_fallback=0)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            what = graph if isinstance(graph, Path) else "a graph"
            raise TcopsError(f"ONNX Runtime cannot load {what} on {device}: {error}") from None
        taken = self._session.get_providers()[0]
        if taken != _PROVIDERS[device]:
            raise TcopsError(f"ONNX Runtime took {taken} instead of {_PROVIDERS[device]}")
        self._device = device
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run_all(self, inputs: Mapping[str, Tensor]) -> Sequence[ort.OrtValue]:
        """The graph's outputs, by position, left on the device."""
        binding = self._session.io_binding()
        for name, value in inputs.items():
            if isinstance(value, np.ndarray):
                binding.bind_cpu_input(name, value)
            else:
                binding.bind_ortvalue_input(name, value)
        for name in self._outputs:
            binding.bind_output(name, self._device)
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        # An output keeps its binding alive, and through the binding's inputs every earlier state.
        binding.clear_binding_inputs()
        return binding.get_outputs()

    def run(self, inputs: Mapping[str, Tensor]) -> ort.OrtValue:
        return self.run_all(inputs)[0]


def to_host(value: Tensor) -> np.ndarray:
    return value if isinstance(value, np.ndarray) else value.numpy()


@cache
def _fault(device: str) -> str | None:
    """Why a small graph cannot run on `device`, if it cannot."""
    ort.set_default_logger_severity(_FATAL_ONLY)
    if device == "cuda":
        if _PROVIDERS["cuda"] not in ort.get_available_providers():
            return "this build of ONNX Runtime has no CUDA"
        with redirect_stdout(io.StringIO()):  # it prints a line for each library that is absent
            ort.preload_dlls()
    probe = text_graph("probe (float[2, 2] x) => (float[2, 2] y) { y = MatMul(x, x) }")
    try:
        to_host(Session(probe, device).run({"x": np.eye(2, dtype=np.float32)}))
    except Exception as error:
        return str(error).strip()
    return None


def choose_device(asked: str) -> str:
    """The device that will really run the model."""
    if asked == "auto":
        return "cpu" if _fault("cuda") else "cuda"
    if fault := _fault(asked):
        raise TcopsError(f"cannot run on {asked}: {fault}. {_CUDA_REMEDY if asked == 'cuda' else ''}".strip())
    return asked
