# The UTIAS MRCLAM recordings: a camera that ranges barcodes on fixed posts and on slow robots.
/**:
  ros__parameters:
    scan_period: 0.24
    area:
      x: [-2.0, 7.0]
      y: [-7.0, 7.0]
    sensors:
      camera:
        bearings: true
        min_range: 0.8
        max_range: 9.0
        field_of_view: 1.12
        range_std: 0.03
        range_std_growth: 0.001
        bearing_std: 0.012
        # Under half the measured rate, because misses come in long runs, behind other robots.
        detection_probability: 0.2
        falloff_start: 1.5
        falloff: 0.025
        clutter: 0.02
    motion:
      model: stop_and_go
      noise: 0.001
      speed_std: 0.05
      switch_rate: 0.0001
    filter:
      birth_rate: 0.01
      survival: 0.9999
      particles_per_target: 500
      birth_particles: 1000
      max_spread: 1.5
    score:
      cutoff: 1.0
