env: go1
kind: move
judge: up
phases:
  roll:
    from: {tilt: [80, 180]}
    lasts: 1
    toward: {tilt: 0}
    next: {rise: {must: tilt < 30}}
  rise:
    lasts: 0.5
    toward: {tilt: 0, height: 0.3}
    goals: {swinging_down: true, planted_down: true}
    final: true
