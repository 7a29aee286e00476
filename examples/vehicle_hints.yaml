# Four fisheyes on the sides of a car. If it cannot be driven to calibrate them, say where they are.
#   ros2 launch wa_stitch multi_camera.launch.py cameras:=front,right,back,left hints:=vehicle_hints.yaml
#   wa-stitch run front.mp4 right.mp4 back.mp4 left.mp4 --hints vehicle_hints.yaml -o around.mp4
# Change every number to your own. x is to the right, y down and z forward, in metres, from any point.
# One height above the ground gives the top and bowl views.
# A lens calibration is better than fov_deg: write camera_info: front.yaml in its place.
cameras:
  front: {fixed: true, fov_deg: 190, yaw_deg: 0, pitch_deg: -50, position_m: [0, -0.7, 2.2], height_m: 0.7}
  right: {fixed: true, fov_deg: 190, yaw_deg: 90, pitch_deg: -40, position_m: [1.0, -1.0, 0.6]}
  back: {fixed: true, fov_deg: 190, yaw_deg: 180, pitch_deg: -55, position_m: [0, -0.9, -2.2]}
  left: {fixed: true, fov_deg: 190, yaw_deg: -90, pitch_deg: -50, position_m: [-1.0, -1.0, 0.6]}
# The body on the ground, in metres forward and left of that point. Without it, the cameras mark the outline.
outline_m: {forward: [-2.2, 2.2], left: [-0.9, 0.9]}
