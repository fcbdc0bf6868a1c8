# A real robot's scale: a 20 m room with inner walls, a range-only sensor that reaches 5 m,
# and six slow targets that come and go.
/**:
  ros__parameters:
    scan_period: 0.5
    area:
      x: [0.0, 20.0]
      y: [0.0, 20.0]
    sensors:
      main:
        min_range: 0.2
        max_range: 5.0
        range_std: 0.1
        detection_probability: 0.9
        clutter: 0.5
    motion:
      noise: 2.0e-5
      speed_std: 0.03
    filter:
      birth_rate: 0.02
      survival: 0.997
      particles_per_target: 500
      birth_particles: 500
    robot:
      speed: 0.5
      turn_rate: 1.5
      radius: 0.3
    planner:
      step: 2.0
      directions: 12
      standoff: 0.8
    ros:
      driver: follower
    world:
      steps: 1200
      starts: [2.0, 2.0, 0.0,
               18.0, 18.0, 3.14]  # the second is used with two robots
      wanderers: 6
      speed: 0.04
      wander: 0.1
      lifetime: 300.0
      absence: 30.0
      walls: [0.0, 0.0, 20.0, 0.0,
              20.0, 0.0, 20.0, 20.0,
              20.0, 20.0, 0.0, 20.0,
              0.0, 20.0, 0.0, 0.0,
              7.0, 0.0, 7.0, 6.0,
              0.0, 13.0, 6.0, 13.0,
              13.0, 20.0, 13.0, 14.0,
              14.0, 8.0, 20.0, 8.0]
    score:
      cutoff: 2.0
