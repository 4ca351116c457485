#!/bin/sh
# Two networks, three seeds each, to one figure with bands. docs/tutorials/experiment.md explains it.
set -eu

gofish train --out runs/shared --set network=shared \
    --set algorithm=ppo --players 4 --vs expert --steps 1e6 --set checkpoint_every=1e5 --seeds 3
gofish train --out runs/flat --set network=flat \
    --set algorithm=ppo --players 4 --vs expert --steps 1e6 --set checkpoint_every=1e5 --seeds 3
gofish compare runs/shared runs/flat --out networks.png
