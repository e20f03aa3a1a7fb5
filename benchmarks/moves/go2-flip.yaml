env: go2
kind: move
judge: backflip
phases:
  crouch: {lasts: 0.24, toward: {pitched: 0, height: 0.15}}
  rear:   {lasts: 0.18, toward: {pitched: -50, height: 0.3}}
  leap:   {lasts: 0.12, toward: {pitched: -110, height: 0.5}}
  tuck:   {lasts: 0.28, toward: {pitched: -290, height: 0.5}}
  land:   {lasts: 0.14, toward: {pitched: -360, height: 0.3}}
  stand:  {lasts: 0.2, toward: {pitched: -360, height: 0.28}, final: true}
