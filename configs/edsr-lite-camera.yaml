# The light specialist for real cameras. Give it real pairs, with --data and --inputs.
extends: edsr-lite-area
init: edsr-lite-wild
degradation: clean
scale: 4
grey: 0
text: 0
synthetic: 0
swap_colours: 0
soft: 0
updates: 600
