title: A household wealth index
description: >-
  A fictional household survey, drawn from one known factor. Its index is made as those of the DHS and MICS are:
  the first component of each category of the housing items and of what the household owns, cut into quintiles of people.

items:
  floor: {label: Floor, scale: {nominal: true, values: [Earth, Planks, Cement, Tiles]}}
  water: {label: Drinking water, scale: {nominal: true, values: [River, Well, Public tap, Piped]}}
  toilet: {label: Toilet, scale: {nominal: true, values: [None, Pit latrine, Flush]}}
  fuel: {label: Cooking fuel, scale: {nominal: true, values: [Dung, Wood, Charcoal, Gas]}}
  electricity: Electricity
  television: Television
  refrigerator: Refrigerator
  motorcycle: Motorcycle
  account: Bank account
scale:
  values: {0: "No", 1: "Yes"}
group: {column: region, levels: [Coast, Hills, Plains]}
design: {weight: weight}

waves:
  main:
    source: {simulate: {respondents: 2000, seed: 1}}

analysis: {components: 1}
components:
  PC1: {name: Wealth, anchor: electricity}
quantiles: {count: 5, size: members}
