"""Runs the checks, prints each as it ends, and keeps them in a file for a bug report."""

import platform
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from wa_rectify import WaError
from wa_rectify.cli.terminal import say, working
from wa_rectify.runtime.health import Status
from wa_stitch import Rig
from wa_stitch.doctor.bug_report import BugReport
from wa_stitch.doctor.gpu import check_gpu, check_model, check_tensorrt
from wa_stitch.doctor.ros import check_local_transport, check_ros, check_socket_buffers
from wa_stitch.doctor.throughput import ThroughputChecks, default_rig

_LABELS = {"ok": "ok", "warn": "note", "error": "FIX"}


def run_checks(rig: Rig | None, model: str, decoder: str | None, encoder: str | None, output: Path) -> None:
    """Raises WaError if something must be fixed. On a Jetson, it also tries the hardware codecs."""
    throughput, failed = ThroughputChecks(rig or default_rig()), []
    report = BugReport(output, [text for text in (model, decoder, encoder) if text])
    checks: list[tuple[str, Callable[[], Status]]] = [
        ("Report", report.status),
        ("ROS", check_ros),
        ("DDS, this host", check_local_transport),
        ("DDS, network", check_socket_buffers),
        ("GPU", check_gpu),
        ("Model", partial(check_model, model)),
        ("TensorRT", partial(check_tensorrt, model)),
        ("Drawing", throughput.check_drawing),
    ]
    codecs = ("Decoder", decoder, throughput.check_decoder), ("Encoder", encoder, throughput.check_encoder)
    for subject, chosen, check in codecs:
        checks.append((subject, partial(check, chosen or "ffmpeg")))
        if not chosen and "tegra" in platform.release():
            checks.append((subject, partial(_run_optional_check, partial(check, "jetson"))))
    for subject, run in [*checks, ("Rate", throughput.check_rate)]:
        report.begin(subject)
        with working(f"Checking: {subject}" + (". A first build takes minutes." * (subject == "TensorRT"))):
            status = _run_check(run)
        say(finding := f"{_LABELS[status.level]:4}  {subject:14}  {status.message}")
        report.add(f"{finding}\n{status.values.get('traceback', '')}".rstrip())
        failed += [subject] * (status.level == "error")
    report.finish()
    if failed:
        raise WaError(f"Fix what is said of: {'; '.join(failed)}.")


def _run_check(check: Callable[[], Status]) -> Status:
    try:
        return check()
    except WaError as error:
        return Status("error", str(error))
    except Exception as error:  # One broken library must not hide the other findings.
        message, values = f"It cannot be checked: {error}", {"traceback": traceback.format_exc()}
        return Status("warn" if isinstance(error, FileNotFoundError) else "error", message, values)


def _run_optional_check(check: Callable[[], Status]) -> Status:
    status = _run_check(check)
    return status._replace(level="warn") if status.level == "error" else status
