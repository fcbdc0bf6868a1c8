# The paper's experiment at a robot's scale: three people stroll about a hall, and the robot has one
# sensor that reads only their distances, with no ids and some clutter.
/**:
  ros__parameters:
    scan_period: 0.1
    area:
      x: [0.0, 14.0]
      y: [0.0, 10.0]
    sensors:
      main:
        max_range: 18.0
        range_std: 0.1
        detection_probability: 0.9
        clutter: 0.5
    motion:
      noise: 0.03
      speed_std: 0.3
    filter:
      type: phd
      birth_rate: 0.02
      heights: [0.0]
    robot:
      speed: 1.0
      turn_rate: 1.5
    ros:
      driver: follower
      area_is_clear: true
    world:
      steps: 1200
      starts: [2.0, 2.0, 0.0]
      people: 3
      walking_speed: 0.4
      pause: 0.0
    simulator:
      speed: 1.0
    score:
      cutoff: 2.0
      settled_from: 300
