format: 1
known_failing: []
