"""The rectify node, and the parts that all our nodes share. Nothing outside this package imports ROS."""
