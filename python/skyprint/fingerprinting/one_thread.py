"""Keeps torch from sharing out small steps, where its threads mostly wait for each other."""

import threading

import torch

_CHANGING = threading.Lock()


def keep_torch_to_this_thread() -> None:
    """The program's other threads, present and future, keep their own setting."""
    with _CHANGING:
        usual = torch.get_num_threads()
        torch.set_num_threads(1)
        # That also set what new threads begin with. Another thread can put it back.
        restoring = threading.Thread(target=torch.set_num_threads, args=(usual,))
        restoring.start()
        restoring.join()
