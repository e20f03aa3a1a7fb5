env: g1
kind: move
judge: jump
phases:
  crouch: {lasts: 0.4, toward: {height: 0.6}}
  push:   {lasts: 0.16, toward: {height: 0.82}}
  rise:   {lasts: 0.16, toward: {height: 0.97}, goals: {swinging_down: false, planted_down: false}}
  drop:   {lasts: 0.2, toward: {height: 0.78}, goals: {swinging_down: false, planted_down: false}}
  land:   {lasts: 0.2, toward: {height: 0.66}}
  stand:  {lasts: 0.4, toward: {height: 0.75}, final: true}
