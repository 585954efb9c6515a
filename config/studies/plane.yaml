title: Twenty points near a plane
description: >-
  A lesson with a known answer. x and y are uniform on [−1, 1], and z = 2x + 3y plus standard normal noise, so the
  points lie near a plane, and two components should hold nearly all of the variance. The cautions are expected,
  because they are made for questionnaires. “How this was computed” says why, and follows one point to its score.
synthetic: true

items: [x, y, z]
scale: {continuous: true}
waves:
  main: {source: data/examples/plane.csv}

analysis: {components: 2, beside: covariance}
report:
  unit: points
  known_plane: {slopes: [2, 3], noise: [0.25, 1, 2]}
