env: HalfCheetah-v5
phases:
  gather:
    angles: {back_thigh: [-30, -5], back_shin: [-30, 0], front_thigh: [5, 35], front_shin: [0, 30]}
    next: {stretch: {must: seconds >= 0.15}}
  stretch:
    angles: {back_thigh: [10, 40], back_shin: [0, 30], front_thigh: [-40, -10], front_shin: [-30, 0]}
    goals: {front_down: false}
    next: {gather: {must: seconds >= 0.15}}
