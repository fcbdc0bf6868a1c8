# An office floor: eight rooms off a corridor, furniture that is not on the map, and five people
# who walk from room to room. The robot has a lidar.
/**:
  ros__parameters:
    scan_period: 0.2
    area:
      x: [0.0, 24.0]
      y: [0.0, 13.0]
    sensors:
      lidar:
        input: laser
        topics: [scan]
        min_range: 0.25
        max_range: 8.0
        range_std: 0.1
        bearing_std: 0.04
        detection_probability: 0.8
        clutter: 0.5
    motion:
      model: stop_and_go
      noise: 0.5
      speed_std: 0.8
      switch_rate: 0.05
    filter:
      type: lmb
      birth_rate: 0.1
      expected_targets: 5.0
      survival: 0.97
      particles_per_target: 400
      birth_particles: 400
      max_spread: 1.5
    robot:
      speed: 0.7
      turn_rate: 1.5
      radius: 0.25
    planner:
      standoff: 0.8
      max_particles: 1500
    ros:
      driver: follower
    world:
      steps: 1500
      starts: [1.5, 7.0, 0.0,
               22.5, 7.0, 3.14,
               12.0, 7.0, 0.0]  # the others are used with more robots
      rooms: 8
      layout: 1001
      furniture: 14
      people: 5
      pause: 20.0
    score:
      cutoff: 2.0
