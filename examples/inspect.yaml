name: seq
label: inspect the field
children:
  - name: move-to
    label: gate
    params:
      waypoint: {latitude: 57.7610, longitude: 16.6820, altitude: 30}
  - name: search-area
    label: field
    params:
      speed: fast
      area:
        - {latitude: 57.7612, longitude: 16.6822, altitude: 30}
        - {latitude: 57.7612, longitude: 16.6840, altitude: 30}
        - {latitude: 57.7619, longitude: 16.6840, altitude: 30}
        - {latitude: 57.7619, longitude: 16.6822, altitude: 30}
  - name: go-home
