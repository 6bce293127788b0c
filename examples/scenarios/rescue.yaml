# Search and rescue: drones search for people and charge at two depots. The radio is poor, and one drone is lost.
uavs_count_base: 12
operators_count_base: 2
scale: 1
duration: 2h

spawn_distance: 50
uavs_max_velocity: 14
uavs_range: 15000
sweep_width: 30
charge_time: 20m
chargers:
  - {latitude: 57.7606, longitude: 16.6828}
  - {latitude: 57.7665, longitude: 16.6900}

arrivals: poisson
initial_tasks: 2
operator_new_task_duration: 2m
tasks_distance: 0.009
tasks_extent: 0.125        # 250 m square
move_to_tasks_weight: 0.2
scan_tasks_weight: 0.8
targets_per_area: 0.4

radio_loss: 0.05
radio_delay: 300ms
failures:
  - {at: 25m, crash: uav3}
  - {at: 50m, cut_off: uav7, for: 4m}
