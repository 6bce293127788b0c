# A warehouse: six robots carry totes between shelves and docks, and count the stock twice an hour.
fleet: warehouse.toml
duration: 4h

operators_count_base: 1
arrivals: poisson
initial_tasks: 4
operator_new_task_duration: 20s
move_to_tasks_weight: 0
scan_tasks_weight: 0
deliver_tasks_weight: 1
places:
  - {x: 0, y: 10}
  - {x: 0, y: 30}
  - {x: 20, y: 5}
  - {x: 20, y: 35}
  - {x: 40, y: 5}
  - {x: 40, y: 35}
  - {x: 60, y: 5}
  - {x: 60, y: 35}

missions:
  - every: 30m
    task:
      visit:
        aisle-1: {x: 20, y: 20, duration: 60}
        aisle-2: {x: 40, y: 20, duration: 60}
        aisle-3: {x: 60, y: 20, duration: 60}

failures:
  - {at: 90m, crash: server, for: 2m}
