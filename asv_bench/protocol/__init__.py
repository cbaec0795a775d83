"""tmkit beside other Tsetlin machine libraries, by torchtsetlin's benchmark protocol.

`plans` names `cells`, each a model of `workloads` in one of the `libraries`, which `installs` sets
up. `runner` gives each cell to a `worker` process and keeps the result in `records`. `tables` turns
records into the `report`. `command` parses the command line, and `stages` carries it out. To add a
library, write one of the `adapters` and list it in `libraries`.

`worker` and what it imports run inside each peer's environment, so they depend on nothing but
NumPy (1.x or 2.x) and the library under test.
"""
