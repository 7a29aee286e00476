# Every parameter, at its default. Copy this file, edit it, and launch with params_file:=PATH.
# Made by: python scripts/write_params.py > config/params.yaml
/**:
  ros__parameters:

    # ---- Stitch node.

    # A YAML file of what you know of the cameras: lenses, angles, positions and masks. Or their calibration
    # by Kalibr or Basalt.
    hints: ""

    # Seconds to add to each camera's times, in the cameras' order, as in 0,-0.1. A camera whose frames come
    # late needs a negative one. Calibration suggests them.
    time_offsets_s: [0.0]

    # A camera's part turns black after this many seconds of silence, or after 2.5 of its frame intervals if
    # that is longer.
    timeout_s: 0.5

    # Seconds over which a live calibration gathers frames. 0 takes one moment.
    pool_s: 2.0

    # With no saved rig, calibrate as soon as frames arrive.
    auto_calibrate: true

    # Seconds from a refusal to the next automatic try.
    retry_s: 5.0

    # What to do when a running camera is knocked. With ignore, the cameras are read only while someone reads
    # the panorama.
    watch: "report"

    # The cameras' names. Each begins its camera's topics, and finds it in the rig file.
    cameras: ["left", "right"]

    # The rig's name: it is kept in $ROS_HOME/wa_stitch/NAMESPACE/NAME.yaml. Or the path of a rig file, with a
    # slash in it or ending in .yaml. Empty gives default, or a name of their own if the sources are
    # recordings.
    rig: ""

    # Take each camera's pose from TF, by the frame_id of its images: as a hint to start from, or as fixed
    # values.
    tf_poses: "ignore"

    # The level frame for tf_poses: x forward, y left, z up.
    base_frame: "base_link"

    # For tf_poses with no height_m in the hints: a frame on the ground. auto takes base_footprint if TF has
    # it, and else base_frame. none leaves the ground unknown.
    ground_frame: "auto"

    # A nav_msgs/Odometry topic, which gives the scale of a drive.
    odometry_topic: ""

    # Publish the pose of each camera that has no parent in TF.
    camera_tf: true

    # The panorama's frame: x right, y down, z forward. Empty gives panorama_optical_frame, or
    # NAMESPACE/panorama_optical_frame in a namespace.
    frame_id: ""

    # ---- The view. Each one that is set changes the saved rig's panorama. All can be set while it runs.

    # cylindrical keeps upright things upright. equirectangular also reaches straight up and down. planar
    # keeps every line straight, but shows at most 140°. top is the ground from above, to scale. bowl looks at
    # the vehicle from behind and 35° above. Those two need the ground.
    # projection: "cylindrical"

    # WIDTHxHEIGHT in pixels. A side of 0 follows from the other, as in 1920x0. auto matches the cameras'
    # resolution.
    # size: "auto"

    # When the size has another shape than the view: trim the view (or pad it, if the crop is all) instead of
    # stretching it.
    # keep_proportions: false

    # inside: the largest view with no black edge. all: everything that the cameras see.
    # crop: "inside"

    # HORIZONTALxVERTICAL field of view in degrees, as in 180x60. A side of 0 follows from the size, as in
    # 90x0. auto follows the crop.
    # fov_deg: "auto"

    # Turn the view right, in degrees.
    # yaw_deg: 0.0

    # Tilt the view up, in degrees.
    # pitch_deg: 0.0

    # Roll the view clockwise, in degrees.
    # roll_deg: 0.0

    # Slide the picture up without tilting it, so that uprights stay upright.
    # shift_deg: 0.0

    # The scale of a top view. 0 chooses one that shows the ground nearby.
    # metres_per_pixel: 0.0

    # From how far a bowl view looks. 0 suits the vehicle's size.
    # range_m: 0.0

    # Move the middle of a top or bowl view forward, in metres.
    # forward_m: 0.0

    # Move it left, in metres.
    # left_m: 0.0

    # ---- Other views. While it runs, each setting is the parameter views.NAME.SETTING.

    # Views to add or change beside the panorama, with their settings, as in {rear: {projection: planar,
    # yaw_deg: 180, fov_deg: 90x0}, top: {size: 600x800}}.
    # views: {}

    # ---- Drawing. Rectify nodes read device too.

    # Where pictures are drawn and the rectify node's network runs. auto takes an NVIDIA GPU if it passes a
    # self-test, and else the CPU.
    # device: "auto"

    # follow matches the cameras' brightness and colour live. fixed keeps the rig's gains.
    exposure: "follow"

    # follow moves each seam out of the way of things. fixed keeps it where it rests.
    seam: "follow"

    # ---- Calibrating. Rectify nodes read correction and model too.

    # lens: a lens model, from the network's prediction and the picture's geometry. free_form: also the rest
    # of the network's warp if that straightens lines, as behind a dome.
    correction: "lens"

    # The correction network: shipped, the path of an ONNX file that you trained, or none to use geometry
    # alone.
    model: "shipped"

    # A pixel's width over its height. 0 takes it from the stream's tag or the frame's size.
    pixel_aspect: 0.0

    # Bend the picture near each seam, so that the ground and the scene at calibration line up although the
    # cameras stand apart. Switch it off to keep every bearing true.
    align: true

    # ---- Rectify nodes. composed:=false always uses keep: all.

    # inside: a pinhole image of the input's size, with no black edge. all: everything that the lens sees, as
    # a pinhole image, or as an ideal fisheye if the lens is too wide for one.
    keep: "inside"

    # ---- Free-form warp.

    # With the free_form correction: run the network again after this many seconds, for as long as the
    # corrected image is read. 0 keeps the warp fixed.
    refresh_s: 0.0

    # ---- Image topics that are published.

    # The quality of each /compressed topic.
    jpeg_quality: 85

    # ---- The views' image topics.

    # Of /panorama and the other views. nv12 is half the bytes, and is what a video encoder reads. It makes an
    # odd side one pixel longer.
    view_encoding: "bgr8"

    # ---- Image topics that are read.

    # Which form of an image topic is read where both are published. Between hosts, use compressed.
    image_transport: "raw"

    # ---- Camera node.

    # What the camera node reads for each camera in turn: a URL, a device, a file, BAG:TOPIC, gst:PIPELINE,
    # demo or demo:vehicle. An empty string leaves that camera to its own driver. topic:NAME is an image topic
    # to split or crop. A single one holds all the cameras. ${NAME} is taken from the environment.
    sources: [""]

    # ---- Splitting a source, and starting a recording.

    # Where recordings begin, in seconds or as 1:30, from when all of them run.
    start_s: 0.0

    # COLUMNSxROWS, for a source whose frames hold several cameras: 2x1 side by side, 1x2 stacked, or a
    # recorder's 2x2. auto recognises two image circles.
    split: "auto"

    # ---- Live cameras.

    # How RTSP cameras send. Over udp, a lost packet smears the picture.
    rtsp_transport: "tcp"

    # What decodes live H.264 and H.265: ffmpeg, jetson for its hardware, or GStreamer elements such as:
    # openh264dec ! videoconvert
    # decoder: "ffmpeg"

    # ---- Demo scene.

    # The demo cameras' frames a second.
    demo_rate_hz: 15.0

    # The width of their 4:3 frames, in pixels.
    demo_width: 1024

    # ---- Streaming.

    # An rtmp, rtmps, rtsp or srt URL to stream to. ${NAME} is taken from the environment.
    stream: ""

    # Stream at once. Otherwise, wait for start_streaming or the console's button.
    stream_at_start: true

    # ---- Recording.

    # A folder to record into, in segments.
    record: ""

    # The length of a segment, in seconds. It ends at a key frame.
    segment_s: 60.0

    # The oldest segments are deleted to keep them all under this many gigabytes. 0 keeps the limit that the
    # folder was last given, or else takes 10.
    record_limit_gb: 0.0

    # ---- What is streamed and recorded.

    # The view to stream. Empty gives the main one.
    stream_view: ""

    # The view to record. Empty gives the main one.
    record_view: ""

    # ---- Video, whether streamed or recorded.

    # Whose sound is kept: a camera's name, auto for the first camera that has any, or none.
    sound: "auto"

    # Kilobits a second. 0 follows the size: 4100 for 1400x1400 at 30 Hz. A command's video file then has a
    # constant quality.
    bitrate_kbps: 0

    # WIDTHxHEIGHT in pixels. A side of 0 follows from the other. auto is the picture's own size, shrunk if
    # that is more than players take.
    stream_size: "auto"

    # Frames a second, however fast pictures come.
    stream_rate_hz: 30

    # Seconds between key frames. A new viewer waits for one.
    keyframe_s: 1.0

    # What encodes H.264: ffmpeg, jetson for its hardware, or GStreamer elements such as: openh264enc
    # bitrate={bps} gop-size={keyframes}. {kbps} is filled in too.
    # encoder: "ffmpeg"

    # ---- Console.

    # Serve the operator's web page.
    console: false

    # HOST:PORT for it. Any but loopback needs a token in the variable WA_CONSOLE_TOKEN.
    console_address: "127.0.0.1:8642"
