name: finally
label: évening round
children:
  - name: timeout
    params: {duration: 2m}
    children:
      - name: repeat
        params: {times: 2}
        children:
          - name: move-path
            params:
              waypoints: [&dock {x: 0, y: 0}, {x: 10.5, y: 5}, *dock]
  - name: fallback
    children:
      - {name: light, params: {state: off}}
      - name: charge
