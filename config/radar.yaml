# A millimetre-wave radar, or any detector that publishes positions. Copy this file and edit it.
# docs/sensors.md explains it, and docs/settings.md lists everything else that can be set.
/**:
  ros__parameters:
    preset: radar
    sensors:
      radar:
        topics: [points]    # PointCloud2, RadarScan, PoseArray or Detection3DArray
        max_range: 10.0     # m, as far as it still sees a person
        # field_of_view: 2.1  # rad, if it sees less than the half in front of it
    ros:
      map_frame: map        # with no localisation: odom; for a fixed radar, its own frame
      driver: nav2          # or follower, with which this package sends cmd_vel itself
    robot:
      radius: 0.3           # m, of a circle that holds the whole robot
      speed: 0.2            # m/s
    planner:
      standoff: 1.0         # m, kept between the robot's centre and a person

    # Where to search, in the map frame. The robot stays inside, and will not drive without it.
    # area:
    #   x: [0.0, 10.0]
    #   y: [0.0, 8.0]
