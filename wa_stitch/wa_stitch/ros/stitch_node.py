"""The stitch node: the live `Pipeline` between topics and services."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wa_rectify.io.sources.collector import FrameCollector
from wa_rectify.ros.node import LiveNode
from wa_rectify.ros.topic_source import TopicSource
from wa_stitch import Hints
from wa_stitch.calibration.calibrator import Calibrator
from wa_stitch.console.actions import RigActions
from wa_stitch.live.pipeline import Pipeline
from wa_stitch.live.rig_manager import RigManager
from wa_stitch.options.nodes import SourceOptions, StitchNodeOptions
from wa_stitch.options.stitching import CalibrationOptions, StitcherOptions
from wa_stitch.rig.store import RigStore, rig_path
from wa_stitch.ros.calibration_calls import CalibrationCalls
from wa_stitch.ros.odometry_feed import OdometryFeed
from wa_stitch.ros.rig_publisher import RigPublisher
from wa_stitch.ros.tf_publisher import TfPublisher
from wa_stitch.ros.tf_tree import TfTree
from wa_stitch.ros.view_parameters import ViewParameters, read_view_settings


class StitchNode(LiveNode):
    """Composed, it draws straight from the raw frames. Alone, it draws from the rectify nodes' images."""

    def __init__(self, name: str = "stitch", *, composed: bool = False, **parameters: Any) -> None:
        super().__init__(name, **parameters)
        self._options = options = self.declare(StitchNodeOptions)
        self.sources = [TopicSource(self, camera, f"{camera}/image_raw") for camera in options.cameras]
        corrected = (
            None
            if composed
            else [TopicSource(self, camera, f"{camera}/rect/image_rect") for camera in options.cameras]
        )
        collector, self._tf = FrameCollector(self.runtime, self.sources, options), TfTree(self)
        self._tf.follow_moving_frames_while(lambda: options.tf_poses != "ignore" and collector.is_collecting)
        calibrator = Calibrator(self.declare(CalibrationOptions), self._hints)
        if options.odometry_topic:
            feed = OdometryFeed(self, options.odometry_topic, lambda: collector.is_reading)
            calibrator = replace(calibrator, odometry=feed)
        store = RigStore(
            rig_path(options.rig or self.read(SourceOptions).default_rig(), self.get_namespace()),
            options.cameras,
        )
        self._rigs = RigManager(self.runtime, collector, calibrator, store, options, read_view_settings(self))
        pipeline = Pipeline(
            self.runtime, self.sources, self._rigs, options, self.declare(StitcherOptions), corrected
        )
        self.view = pipeline.view
        tf = TfPublisher(self, self.sources, self._tf, options.camera_tf)
        RigPublisher(self, pipeline, options.cameras, tf, options.frame_id or self.optical_frame("panorama"))
        ViewParameters(self, self._rigs.in_use)
        self.actions = RigActions(self._rigs, self.sources, options)
        CalibrationCalls(self, self._rigs, self.actions)

    def _hints(self, names: Sequence[str]) -> Hints:
        """TF's poses win over those in the hints file, and a height in the file wins over TF's ground."""
        options, hints = self._options, self._options.load_hints()
        if options.tf_poses == "ignore":
            return hints
        ground = "none" if any(hint.height_m for hint in hints.cameras.values()) else options.ground_frame
        frames, rectified = zip(*((own.frame_id, own.rectified_info) for own in self.sources), strict=True)
        poses = self._tf.hints(frames, options.base_frame, ground, rectified)
        fixed = {"fixed": True} if options.tf_poses == "fixed" else {}
        return hints.with_overrides(names, [pose | fixed for pose in poses])
