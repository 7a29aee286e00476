import os
from pathlib import Path

import numpy as np
import pytest

from support.commands import start
from wa_stitch.doctor.bug_report import BugReport


def test_the_doctor_writes_its_findings_and_no_secret(tmp_path, good_rig):
    good_rig.save(tmp_path / "rig.yaml")
    variables = {
        "ROS_HOME": str(tmp_path),
        "ROS_DOMAIN_ID": "7",
        "WA_STREAM": "rtmp://localhost/live/hunter1",
    }
    process = start(
        "wa-stitch",
        "doctor",
        *("--rig", tmp_path / "rig.yaml", "--model", "https://localhost/hunter2/model.onnx"),
        *("--encoder", 'openh264enc usage-type="hunter3 hunter4"', "--decoder", "nosuchdec key=hunter5"),
        env=os.environ | variables,
    )
    printed, _ = process.communicate()
    path = tmp_path / "wa_stitch/doctor.txt"
    report = path.read_text()

    assert process.returncode == 1 and str(path) in printed
    assert "hunter" not in report
    for fact in (f"numpy: {np.__version__}", "Cores online", "ROS_DOMAIN_ID: 7", "WA_STREAM: [hidden]"):
        assert fact in report
    for finding in ("FIX   Model", 'no element "nosuchdec"', '"usage-type"', "ok    Rate"):
        assert finding in report
    assert report.endswith("All checks have run.\n")


@pytest.mark.parametrize(
    ("typed", "variables", "finding", "kept"),
    [
        ("", {}, "rtsp://admin:s3cret@localhost/main is down", "[hidden] is down"),
        ("", {}, "Cannot open srt://localhost:9000?streamid=s3cret", "Cannot open srt://[hidden]"),
        ("", {}, "admin:s3cret@localhost/main is down", "[hidden] is down"),
        (
            "",
            {},
            'Bad passphrase="a s3cret" or user-pw=s3cret',
            "Bad passphrase=[hidden] or user-pw=[hidden]",
        ),
        ("", {}, "Authorization: Bearer s3cret", "Authorization: [hidden]"),
        ("", {"CAMERA_PASSWORD": "s3cret"}, "Login s3cret failed", "Login [hidden] failed"),
        ("", {"CHANNEL": "live-s3cret"}, "No live-s3cret", "No [hidden]"),
        ("enc id = s3cret", {}, 'Cannot set "id" to "s3cret"', 'Cannot set "id" to "[hidden]"'),
        ("enc id=a s3cret", {}, 'no element "s3cret"', 'no element "[hidden]"'),
        (r'enc id="s3\"c ! ret" ! sink', {}, 'sink refuses s3"c ! ret', "sink refuses [hidden]"),
        ("enc id=12", {}, 'Cannot set "12" in 12 ms', 'Cannot set "[hidden]" in 12 ms'),
        ("", {}, f"Cannot read {Path.home()}/rig.yaml", "Cannot read ~/rig.yaml"),
    ],
)
def test_a_finding_keeps_its_sense_without_its_secret(tmp_path, monkeypatch, typed, variables, finding, kept):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    report = BugReport(tmp_path / "doctor.txt", [typed])
    report.add(finding)
    report.finish()
    assert (tmp_path / "doctor.txt").read_text().splitlines()[-2] == kept


def test_the_file_names_the_check_that_crashed(tmp_path):
    BugReport(tmp_path / "doctor.txt", []).begin("Model")
    assert (tmp_path / "doctor.txt").read_text().endswith("stopped while it checked: Model.\n")


def test_a_file_that_cannot_be_written_is_only_a_note(tmp_path):
    (tmp_path / "taken").touch()
    report = BugReport(tmp_path / "taken/doctor.txt", [])
    report.begin("Report")
    assert report.status().level == "warn" and "-o" in report.status().message
