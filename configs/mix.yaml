# A policy that mixes your own models: name them in --actions. It starts from the router of `fast`.
extends: fast
init: fast
minutes: 5
