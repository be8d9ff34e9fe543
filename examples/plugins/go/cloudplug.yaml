# The world in wit/ that `cloudplug plugin build` builds for. `exports: [notices, grants]` adds either to it.
world: machine-provider
