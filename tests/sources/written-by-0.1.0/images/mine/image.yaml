board: thor
layers: [app]
