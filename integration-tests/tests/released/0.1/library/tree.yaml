name: seq
label: every node
common_params: {node_uuid: 00000000-0000-4000-8000-000000000001, execunit: /cart, priority: 3, deadline: 1h, on_lease_loss: finish}
children:
  - {name: set-fact, params: {subject: soil, relation: moisture, value: 20}}
  - {name: check, params: {subject: soil, relation: moisture, at-least: 20, at-most: 20, not-equals: 3}}
  - {name: wait-for, params: {subject: soil, relation: moisture, equals: 20, timeout: 5}}
  - name: if
    params: {subject: soil, relation: moisture, above: 30}
    children: [{name: noop, label: then}, {name: noop, label: else}]
  - name: fallback
    children:
      - name: retry
        params: {attempts: 2, delay: 1s}
        children: [{name: check, params: {subject: soil, relation: moisture, below: 10}}]
      - name: timeout
        params: {duration: 2}
        children: [{name: wait, params: {duration: 1m}}]
      - {name: repeat, params: {times: 2}, children: [{name: wait, params: {duration: 500ms}}]}
  - name: conc
    params: {stop-on-first: true}
    children: [{name: wait, params: {duration: 1}}, {name: wait, params: {duration: 9}}]
  - name: finally
    children:
      - name: seq
        children:
          - {name: move-to, params: {waypoint: {x: 30, y: 0, z: 0}, speed: slow}, common_params: {earliest: 10, latest: 20}}
          - {name: move-path, params: {waypoints: [{x: 30, y: 40}, {x: 30, y: 80}]}}
          - {name: pick-up, params: {waypoint: {x: 30, y: 100}, load: 2.5, speed: fast, duration: 3}}
          - {name: drop-off, params: {waypoint: {x: 30, y: 50}, load: 2.5, speed: 5, earliest: 60, latest: 70}}
          - {name: move-to, params: {waypoint: {x: 0, y: 10}, speed: {max-speed: 2}}}
          - {name: water, params: {litres: 2}}
      - {name: go-home, params: {speed: fast}}
