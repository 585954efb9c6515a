title: Public library users, 2024 to 2026
description: >-
  A fictional yearly survey, drawn from three known factors. Two changes are planted in it: opinion of the digital
  services really rises in each year, and in 2026 the item on opening hours drifts away from the rest. Each year is a
  new sample of 1,500, so the first year's small rise may be lost in sampling error.

items:
  helpful: Staff are helpful
  expert: Staff know the collection
  welcome: I feel welcome
  queues: {label: I wait too long at the desk, reverse: true}
  clean: The building is clean
  seats: There are enough places to sit
  hours: The opening hours suit me
  noisy: {label: It is too noisy to read, reverse: true}
  catalogue: The online catalogue is easy to use
  ebooks: The e-book range is good
  renewals: Renewing online is simple
  wifi: The wi-fi is reliable
scale:
  values: {1: Strongly disagree, 2: Disagree, 3: Neither, 4: Agree, 5: Strongly agree}
  missing: {8: Refused, 9: Don't know}
id: respondent
group: {column: branch, levels: [Central, Harbour, Hillside, Riverside], missing: [Unknown]}
design: {weight: weight}

waves:
  2024:
    source: {simulate: {respondents: 1500, factors: 3, seed: 2024}}
  2025:
    source: {simulate: {respondents: 1500, factors: 3, seed: 2025, shift: [0, 0, 0.15]}}
  2026:
    source: {simulate: {respondents: 1500, factors: 3, seed: 2026, shift: [0, 0, 0.35], drift: {hours: -0.7}}}

analysis: {rotation: varimax}
components:
  RC1: Staff
  RC2: Building
  RC3: Digital services
scores: {formats: [csv, parquet, stata, spss]}
regression:
  outcome: {column: renewed, label: renewing a membership}
  model: logistic
  covariates: [age]
segments: true
