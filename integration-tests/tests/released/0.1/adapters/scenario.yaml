# Every key that matks.yaml does not have.
duration: 5m
uavs_count_base: 2
operators_count_base: 1
initial_tasks: 3
operator_new_task_duration: 1m
arrivals: regular
deliver_tasks_weight: 0.5
places: [{x: 0, y: 0}, {x: 50, y: 0}]
targets_per_area: 2
uavs_range: 9000
ugvs_range: 9000
usvs_range: 9000
chargers: [{x: 0, y: 0}]
charge_time: 1m
sweep_width: 50
fleet: buoy.toml
missions:
  - {file: sample.yaml, at: 10s, every: 30s, count: 2}
  - task: {search: {bay: {area: [{x: 0, y: 0}, {x: 60, y: 0}, {x: 0, y: 60}]}}}
radio_loss: 0.01
radio_delay: 20ms
failures:
  - {at: 4m, crash: uav1, for: 10s}
  - {at: 4m, cut_off: uav0}
  - {at: 3m, crash: server, for: 1s}
  - {at: 200s, crash: broker, for: 1s}
policy: append-to-queue
open_auction_limit: 8
lease: 20s
max_queue: 16
max_open: 50
