# A radio, such as UWB, that ranges one tag at a time and publishes sensor_msgs/Range.
# Copy this file and edit it; docs/robot.md says how to measure each number.
/**:
  ros__parameters:
    scan_period: 0.2        # s between messages
    sensors:
      radio:
        input: range
        returns: one
        topics: [range]     # or one for each tag: [tag1/range, tag2/range]
        # mounts: [0.0, 0.0, 0.0]  # x, y, yaw for each topic, if tf lacks the antenna's frame
        revisit_time: 1.0   # s between two ranges to the same tag
        max_range: 30.0
        range_std: 0.15     # a positive Range.variance takes its place
        range_scale: 1.0    # measured = scale x true + offset
        range_offset: 0.0
        detection_probability: 0.9
        clutter: 0.02       # the share of ranges that are plain wrong
        sees_through_walls: true
    motion:
      model: constant_velocity  # for fixed beacons: static
      noise: 0.005          # m²/s³: slow tags. One radio cannot place a tag that outruns the robot.
      speed_std: 0.1

    # Where the robot may go and targets may be, in the map frame. It will not drive without this.
    # area:
    #   x: [0.0, 10.0]
    #   y: [0.0, 8.0]

    robot:
      radius: 0.3           # m, of a circle that holds it
      speed: 0.2            # m/s
    planner:
      step: 2.0             # m between rings of candidate goals
      standoff: 1.0         # m kept from targets
    ros:
      map_frame: map        # with no localisation: odom
      base_frame: base_link
      pose_source: tf       # or: odometry, which reads `odometry_topic` and needs `mounts` above
      driver: nav2          # or: follower, which sends cmd_vel and avoids only what is on the map
      stamped_cmd_vel: false
