import resource
import threading

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gofish_train.runs.board import Board


def test_tensorboard_reads_a_resumed_log_without_the_steps_that_were_done_again(tmp_path):
    for first, value in ((1, 0.5), (3, 0.25)):
        board = Board(tmp_path, first)
        for step in range(first, 5):
            board.add_scalar("train/loss", value, step)
    found = EventAccumulator(str(tmp_path)).Reload().Scalars("train/loss")
    assert [(one.step, one.value) for one in found] == [(1, 0.5), (2, 0.5), (3, 0.25), (4, 0.25)]


def test_a_full_disk_gives_one_warning_and_no_traceback(tmp_path, monkeypatch, caplog):
    tracebacks = []
    monkeypatch.setattr(threading, "excepthook", tracebacks.append)
    board, usual = Board(tmp_path, 0), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        for step in range(200):
            board.add_scalar("train/loss", 0.5, step)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (tracebacks, caplog.text.count("without a TensorBoard log")) == ([], 1)
