# The signal strength of Bluetooth tags or radio collars, in dBm. Copy this file and edit it.
# docs/sensors.md explains it, and docs/settings.md lists everything else that can be set.
/**:
  ros__parameters:
    preset: rssi
    sensors:
      radio:
        topics: [rssi]
        message_type: std_msgs/msg/Float32  # or your driver's own type, with its field for dBm
        range_field: data
        # tag_field: address  # the field that says which tag was heard
        # tags: [collar]      # or the tag behind each topic
        max_range: 30.0     # m, as far as a tag is still heard

        # For fixed receivers in place of a robot: id, then x, y and z in metres.
        # anchors: [door 0.0 0.0 2.0, window 8.0 0.0 2.0, desk 4.0 6.0 1.0]
        # anchor_field: receiver
    ros:
      map_frame: map        # with no localisation: odom
      driver: nav2          # or follower, with which this package sends cmd_vel itself
    robot:
      radius: 0.3           # m, of a circle that holds the whole robot
      speed: 0.2            # m/s
    planner:
      standoff: 1.0         # m, kept between the robot's centre and a tag

    # Where to search, in the map frame. The robot stays inside, and will not drive without it.
    # area:
    #   x: [0.0, 10.0]
    #   y: [0.0, 8.0]
