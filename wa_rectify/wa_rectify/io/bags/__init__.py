"""ROS 1 and ROS 2 bags, read with no ROS. rosbags reads whole files, and we read those that were cut off."""
