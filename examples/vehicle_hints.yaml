# Four fisheyes on the sides of a car that stands still. Angles by eye and positions by tape are enough.
#   ros2 launch wa_stitch multi_camera.launch.py cameras:=front,right,back,left hints:=vehicle_hints.yaml
#   wa-stitch run front.mp4 right.mp4 back.mp4 left.mp4 --hints vehicle_hints.yaml -o around.mp4
# Change every number to your own. x is to the right, y down and z forward, in metres, from any point.
# One height above the ground gives the top and bowl views.
# If you have a lens calibration, add camera_info: front.yaml. To keep a pose as it is, add fixed: true.
cameras:
  front: {yaw_deg: 0, pitch_deg: -25, position_m: [0, -0.7, 2.2], height_m: 0.7}
  right: {yaw_deg: 90, pitch_deg: -40, position_m: [1.0, -1.0, 0.6]}
  back: {yaw_deg: 180, pitch_deg: -30, position_m: [0, -0.9, -2.2]}
  left: {yaw_deg: -90, pitch_deg: -40, position_m: [-1.0, -1.0, 0.6]}
# The body on the ground, in metres forward and left of that point. Without it, the cameras mark the outline.
outline_m: {forward: [-2.2, 2.2], left: [-0.9, 0.9]}
