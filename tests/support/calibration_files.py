"""One lens, as each calibration tool saves it, and other files that people edit."""

import struct
import zlib

from wa_rectify import Lens

PINHOLE = Lens(800, 600, "plumb_bob", 510.5, 512.25, 401.5, 298.75, (-0.25, 0.07, 0.001, -0.002))
FISHEYE = Lens(800, 600, "equidistant", 310.5, 312.25, 399.5, 301.75, (-0.04, 0.01, -0.003, 0.0005))

ROS = """\
image_width: 800
image_height: 600
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [510.5, 0, 401.5, 0, 512.25, 298.75, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.25, 0.07, 0.001, -0.002, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [450, 0, 400, 0, 0, 450, 300, 0, 0, 0, 1, 0]
"""
INI = """\
# oST version 5.0 parameters

[image]

width
800

height
600

[pair/left]

camera matrix
510.5 0.0 401.5
0.0 512.25 298.75
0.0 0.0 1.0

distortion
-0.25 0.07 0.001 -0.002 0.0

rectification
1 0 0
0 1 0
0 0 1
"""
STEREO_INI = INI.replace("510.5", "499").replace("800", "820").replace("left", "right") + INI
XML = """\
<?xml version="1.0"?>
<opencv_storage>
<calibration_time>"Mon 1 May"</calibration_time>
<image_width>800</image_width>
<image_height>600</image_height>
<fisheye_model>1</fisheye_model>
<camera_matrix type_id="opencv-matrix">
  <rows>3</rows><cols>3</cols><dt>d</dt>
  <data>3.105e+002 0. 399.5 0. 312.25 301.75 0. 0. 1.</data></camera_matrix>
<distortion_coefficients type_id="opencv-matrix">
  <rows>4</rows><cols>1</cols><dt>d</dt>
  <data>-0.04 0.01 -0.003 5.e-04</data></distortion_coefficients>
</opencv_storage>
"""
KALIBR = """\
cam0:
  camera_model: pinhole
  intrinsics: [510.5, 512.25, 401.5, 298.75]
  distortion_model: radtan
  distortion_coeffs: [-0.25, 0.07, 0.001, -0.002]
  resolution: &id001 [800, 600]
cam1:
  T_cn_cnm1:
  - [1.0, 0.0, 0.0, -0.1]
  - [0.0, 1.0, 0.0, 0.0]
  camera_model: pinhole
  intrinsics: [310.5, 312.25, 399.5, 301.75]
  distortion_model: equidistant
  distortion_coeffs: [-0.04, 0.01, -0.003, 0.0005]
  resolution: *id001
"""
EUROC = """\
%YAML:1.0
sensor_type: camera
resolution: [800, 600]
camera_model: pinhole
intrinsics: [510.5, 512.25, 401.5, 298.75] #fu, fv, cu, cv
distortion_model: radial-tangential
distortion_coefficients: [-0.25, 0.07, 1e-3, -2e-3]
"""
OMNIDIR = """\
%YAML:1.0
---
xi: !!opencv-matrix {rows: 1, cols: 1, dt: d, data: [ 1.4 ]}
K: !!opencv-matrix {rows: 3, cols: 3, dt: d, data: [ 610., 0.8, 402.5, 0., 606., 297.5, 0., 0., 1. ]}
D: !!opencv-matrix {rows: 1, cols: 4, dt: d, data: [ -0.12, 0.09, 0.001, -0.002 ]}
imageSize: [ 800, 600 ]
"""
CAMODOCAL = """\
%YAML:1.0
model_type: MEI
camera_name: front
image_width: 800
image_height: 600
mirror_parameters:
   xi: 1.4
distortion_parameters: {k1: -0.12, k2: 0.09, p1: 0.001, p2: -0.002}
projection_parameters: {gamma1: 610, gamma2: 606, u0: 402.5, v0: 297.5}
"""
OCAMCALIB = """\
#polynomial coefficients for the DIRECT mapping function

5 -2.400000e+02 0.000000e+00 1.500000e-03 -1.100000e-06 4.000000e-09

#polynomial coefficients for the inverse mapping function

3 380.5 240.25 -10.5

#center: "row" and "column", starting from 0 (C convention)

296.5 404.25

#affine parameters "c", "d", "e"

1.002 -0.006 0.001

#image size: "height" and "width"

600 800
"""
BASALT = """\
{
  "value0": {
    "T_imu_cam": [
      {"px": 0.0, "py": 0.05, "pz": 0.001, "qx": 0.0, "qy": 0.0, "qz": 0.0, "qw": 1.0},
      {"px": 0.0, "py": 0.05, "pz": -0.06, "qx": 0.0, "qy": 1.0, "qz": 0.0, "qw": 0.0}
    ],
    "intrinsics": [
      {
        "camera_type": "ds",
        "intrinsics": {"fx": 150.5, "fy": 151.25, "cx": 399.5, "cy": 301.75, "xi": -0.25, "alpha": 0.58}
      },
      {
        "camera_type": "kb4",
        "intrinsics": {
          "fx": 310.5, "fy": 312.25, "cx": 399.5, "cy": 301.75,
          "k1": -0.04, "k2": 0.01, "k3": -0.003, "k4": 0.0005
        }
      }
    ],
    "resolution": [[800, 600], [800, 600]],
    "vignette": []
  }
}
"""
GYROFLOW = """\
{
  "camera_model": "Action 1",
  "calib_dimension": {"w": 800, "h": 600},
  "output_dimension": {"w": 800, "h": 450},
  "input_horizontal_stretch": 1.0,
  "asymmetrical": false,
  "crop": null,
  "fisheye_params": {
    "camera_matrix": [[310.5, 0.0, 399.5], [0.0, 312.25, 301.75], [0.0, 0.0, 1.0]],
    "distortion_coeffs": [-0.04, 0.01, -0.003, 0.0005],
    "radial_distortion_limit": null
  },
  "compatible_settings": [{"width": 400, "height": 300}],
  "distortion_model": null,
  "digital_lens": null
}
"""
ECHO = """\
header:
  frame_id: front
height: 600
width: 800
distortion_model: plumb_bob
d: [-0.25, 0.07, 0.001, -0.002, 0.0]
k: [510.5, 0.0, 401.5, 0.0, 512.25, 298.75, 0.0, 0.0, 1.0]
roi: {height: 0, width: 0}
---
"""
HINTS = """\
distance_m: 12.5
cameras:
  left:
    yaw_deg: -45
    position_m: [-0.5, 0, 0.001]
    mask: masks/left.png
  right: {yaw_deg: 45.5, fixed: true}
"""
PARAMS = """\
/**:
  ros__parameters:
    time_offsets_s: [0, -0.1]
    size: 0x320
    timeout_s: 1
    use_sim_time: true
stream:
  ros__parameters:
    record: "kept é"
"""


def black_png(side):
    """A whole file, which is a thousandth of the size of its picture."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    packer = zlib.compressobj(1)
    rows = b"".join(packer.compress(bytes(side // 8 + 1)) for _ in range(side)) + packer.flush()
    header = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
