"""Replays a function of tensors as one CUDA graph, where launching its small kernels costs more than they do."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

Function = Callable[..., tuple[Tensor, ...]]
MAX_GRAPHS = 6  # each holds on to its working memory


class Recording:
    def __init__(self, function: Function, inputs: tuple[Tensor, ...]) -> None:
        self.function = function  # keeps alive the constants that the graph reads
        self.graph = torch.cuda.CUDAGraph()
        with torch.inference_mode(False):
            self.inputs = [tensor.clone() for tensor in inputs]
            # By hand, because `torch.cuda.graph` waits for the device.
            with torch.cuda.stream(torch.cuda.Stream()):
                self.graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self.outputs = function(*self.inputs)
                finally:
                    self.graph.capture_end()

    def __call__(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        for recorded, tensor in zip(self.inputs, inputs, strict=True):
            recorded.copy_(tensor)
        self.graph.replay()
        return tuple(tensor.clone() for tensor in self.outputs)


_recordings: OrderedDict[Hashable, Recording | None] = OrderedDict()
_lock = threading.Lock()


def replay(name: Hashable, function: Function, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """`function(*inputs)`. The first call with these shapes runs as it is: a one-off shape is never recorded."""
    with _lock, torch.cuda.device(inputs[0].device):
        key = (name, torch.cuda.current_stream(), *((tensor.shape, tensor.stride()) for tensor in inputs))
        recording = (_recordings.pop(key) or Recording(function, inputs)) if key in _recordings else None
        _recordings[key] = recording
        if len(_recordings) > MAX_GRAPHS:
            _recordings.popitem(last=False)
        return recording(inputs) if recording else function(*inputs)
