# A mixed team: drones, rovers and boats share the operators' tasks and a survey, and a buoy takes samples.
uavs_count_base: 4
ugvs_count_base: 3
usvs_count_base: 2
operators_count_base: 1
fleet: mixed.toml
duration: 30m

uavs_range: 9000
charge_time: 5m
chargers: [{latitude: 57.7606, longitude: 16.6828}]
operator_new_task_duration: 25s
targets_per_area: 0.5

missions:
  - at: 2m
    every: 10m
    task:
      search:
        shore:
          area:
            - {latitude: 57.7630, longitude: 16.6790}
            - {latitude: 57.7630, longitude: 16.6860}
            - {latitude: 57.7648, longitude: 16.6860}
            - {latitude: 57.7648, longitude: 16.6790}
  - every: 5m
    task:
      name: seq
      children:
        - {name: move-to, common_params: {execunit: "*"}, params: {waypoint: {latitude: 57.7590, longitude: 16.6850}}}
        - {name: take-sample, common_params: {execunit: "*"}}
