# The paper's world with this package's best settings.
/**:
  ros__parameters:
    scan_period: 1.0
    area:
      x: [0.0, 1000.0]
      y: [0.0, 1000.0]
    sensors:
      main:
        max_range: 1414.2
        range_std: 1.0
        range_std_growth: 5.0e-5
        detection_probability: 1.0
        falloff_start: 320.0
        falloff: 0.00025
        clutter: 0.5
    robot:
      motion: jump
      radius: 0.0
    world:
      steps: 40
      starts: [10.0, 10.0, 0.0,
               990.0, 10.0, 0.0]  # the second is used with two robots
      targets: [800.0, 600.0, -1.0, 0.0,
                650.0, 500.0, 0.3, 0.6,
                620.0, 700.0, 0.25, -0.45,
                750.0, 800.0, 0.0, -0.6,
                700.0, 700.0, 0.2, -0.6]
    simulator:
      lockstep: true
    score:
      cutoff: 100.0
      settled_from: 26
    motion:
      noise: 0.01
      speed_std: 1.0
    filter:
      roughening: 6.0
    planner:
      step: 50.0
      standoff: 0.0
      budget: 48
